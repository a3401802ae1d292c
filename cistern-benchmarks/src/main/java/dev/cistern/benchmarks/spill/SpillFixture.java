package dev.cistern.benchmarks.spill;

import dev.cistern.benchmarks.contenders.Entrant;
import dev.cistern.host.Host;
import dev.cistern.pool.MemoryPool;
import dev.cistern.spi.MemoryResource;
import dev.cistern.spill.SpillStore;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/// Names the contender of a row, and closes what the row opens. Closing throws if a buffer is still
/// live.
@State(Scope.Benchmark)
@SuppressWarnings("NullAway.Init") // JMH sets the parameters.
public class SpillFixture {
  static final Path FOLDER = Path.of(System.getProperty("java.io.tmpdir"));

  @Param("CISTERN_STORE")
  public Entrant entrant;

  private final List<AutoCloseable> opened = new ArrayList<>();

  public boolean isStore() {
    return entrant == Entrant.CISTERN_STORE;
  }

  public <T extends AutoCloseable> T closeAtTearDown(T one) {
    opened.add(one);
    return one;
  }

  MemoryPool pool(long limitBytes) {
    return pool(Host.memory(), limitBytes);
  }

  public MemoryPool pool(MemoryResource memory, long limitBytes) {
    return closeAtTearDown(MemoryPool.builder(memory).limit(limitBytes).build());
  }

  SpillStore.Builder overDisk(long memoryBytes) {
    return SpillStore.builder().tier(pool(memoryBytes)).disk(FOLDER, Long.MAX_VALUE);
  }

  @TearDown
  public void close() throws Exception {
    for (AutoCloseable one : opened.reversed()) {
      one.close();
    }
  }
}
