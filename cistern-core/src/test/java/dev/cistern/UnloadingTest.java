package dev.cistern;

import dev.cistern.host.Host;
import dev.cistern.pool.MemoryPool;
import dev.cistern.spill.SpillStore;
import dev.cistern.testing.ChildJvm;
import dev.cistern.testing.Threads;
import java.lang.ref.WeakReference;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import jdk.jfr.Recording;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A server that redeploys an application needs Cistern's class loader to be collected. */
final class UnloadingTest {
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void onceEverythingIsClosedNothingKeepsTheClassLoaderOrAThread(
      boolean hasRecorded, @TempDir Path folder) throws Exception {
    // The JDK's caches of method handles refer to classes softly.
    ChildJvm.run(
        folder,
        List.of("-XX:SoftRefLRUPolicyMSPerMB=0"),
        Server.class,
        Boolean.toString(hasRecorded));
  }

  static final class Server {
    private Server() {}

    public static void main(String[] arguments) throws Exception {
      if (Boolean.parseBoolean(arguments[0])) {
        try (Recording recording = new Recording()) {
          recording.start();
        }
      }
      WeakReference<ClassLoader> loader = deployAndUndeploy();
      for (int tries = 0; !loader.refersTo(null) || hasThreadOfOurs(); tries++) {
        if (tries == 200) {
          throw new AssertionError(loader.get() + " " + Thread.getAllStackTraces().keySet());
        }
        System.gc();
        Thread.sleep(100);
      }
    }

    private static boolean hasThreadOfOurs() {
      return Thread.getAllStackTraces().keySet().stream()
          .anyMatch(thread -> thread.getName().matches("cistern.*|Cleaner-\\d+"));
    }

    private static WeakReference<ClassLoader> deployAndUndeploy() throws Exception {
      URL[] classes = {
        Path.of("target/classes").toUri().toURL(), Path.of("target/test-classes").toUri().toURL()
      };
      try (URLClassLoader loader =
          new URLClassLoader(classes, ClassLoader.getPlatformClassLoader())) {
        Method run = loader.loadClass(Application.class.getName()).getDeclaredMethod("run");
        run.setAccessible(true);
        run.invoke(null);
        return new WeakReference<>(loader);
      }
    }
  }

  static final class Application {
    private Application() {}

    static void run() throws InterruptedException {
      try (MemoryPool pool =
              MemoryPool.builder(Host.memory())
                  .limit(1 << 20)
                  .sampleStacks(1)
                  .releaseIdleAfter(Duration.ofMillis(4))
                  .build();
          MemoryPool other = MemoryPool.builder(Host.memory()).build();
          SpillStore store = SpillStore.builder().tier(pool).tier(other).build()) {
        pool.allocate(100).close();
        Threads.eventually(() -> pool.stats().heldBytes() == 0);
        for (int index = 0; index < 3; index++) {
          store.allocate(1 << 19).write().close();
        }
      }
    }
  }
}
