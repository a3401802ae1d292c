package dev.cistern.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.codahale.metrics.MetricRegistry;
import dev.cistern.Lease;
import dev.cistern.spill.SpillStore;
import dev.cistern.spill.Spillable;
import dev.cistern.testing.Stamps;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;

/** Configures Spark on loopback, and looks at an executor from inside. */
final class Sparks {
  static final long MIB = 1 << 20;

  private Sparks() {}

  static SparkConf conf(String master, long offHeapBytes, Path localDir) {
    return new SparkConf(false)
        .setMaster(master)
        .setAppName("cistern-test")
        .set("spark.driver.host", "127.0.0.1")
        .set("spark.driver.bindAddress", "127.0.0.1")
        .set("spark.executorEnv.SPARK_LOCAL_IP", "127.0.0.1")
        .set("spark.ui.enabled", "false")
        .set("spark.master.rest.enabled", "false")
        .set("spark.local.dir", localDir.toString())
        .set("spark.unsafe.exceptionOnMemoryLeak", "true")
        .set("spark.plugins", CisternPlugin.class.getName())
        .set("spark.memory.offHeap.enabled", "true")
        .set("spark.memory.offHeap.size", Long.toString(offHeapBytes));
  }

  /** Reads one of the plugin's figures from Spark's own metrics system. */
  static long metric(String name) {
    MetricRegistry registry =
        SparkEnv.get()
            .metricsSystem()
            .getSourcesByName("plugin." + CisternPlugin.class.getName())
            .head()
            .metricRegistry();
    return registry.getCounters().containsKey(name)
        ? registry.counter(name).getCount()
        : (Long) registry.getGauges().get(name).getValue();
  }

  static long offHeapUsedBytes() {
    return SparkEnv.get().memoryManager().offHeapExecutionMemoryUsed();
  }

  /** Returns the spill files that this JVM has open. They have no names, so Linux must tell. */
  static List<String> spillFiles() throws IOException {
    return List.copyOf(spillFilesByDescriptor().values());
  }

  static Map<Path, String> spillFilesByDescriptor() throws IOException {
    assumeTrue(Files.isDirectory(Path.of("/proc/self/fd")), "Only Linux lists open files.");
    Map<Path, String> files = new HashMap<>();
    try (Stream<Path> descriptors = Files.list(Path.of("/proc/self/fd"))) {
      for (Path descriptor : descriptors.toList()) {
        try {
          files.put(descriptor, Files.readSymbolicLink(descriptor).toString());
        } catch (IOException _) {
          // It has been closed since the listing.
        }
      }
    }
    files.values().removeIf(name -> !name.contains(".spill"));
    return files;
  }

  static void assertNothingIsLeft() throws IOException {
    assertThat(metric("hostLiveBytes")).isZero();
    assertThat(metric("hostHeldBytes")).isZero();
    assertThat(metric("gpuLiveBytes")).isZero();
    assertThat(metric("offHeapChargedBytes")).isZero();
    assertThat(metric("diskBytes")).isZero();
    assertThat(offHeapUsedBytes()).isZero();
    assertThat(spillFiles()).isEmpty();
  }

  /** Returns pieces of 1 MiB, each stamped with its index. */
  static List<Spillable> written(SpillStore store, int count) {
    return IntStream.range(0, count)
        .mapToObj(
            index -> {
              Spillable piece = store.allocate(MIB);
              try (Lease lease = piece.write()) {
                Stamps.stamped(lease.buffer(), index);
              }
              return piece;
            })
        .toList();
  }

  static void check(List<Spillable> pieces) {
    for (int index = 0; index < pieces.size(); index++) {
      try (Lease lease = pieces.get(index).read()) {
        Stamps.check(lease.buffer(), index);
      }
    }
  }
}
