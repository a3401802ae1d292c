package dev.cistern.benchmarks.gpu;

import dev.cistern.MemoryBuffer;
import dev.cistern.benchmarks.contenders.RawCuda;
import dev.cistern.benchmarks.spill.SpillFixture;
import dev.cistern.cuda.Cuda;
import dev.cistern.pool.MemoryPool;
import dev.cistern.spill.SpillStats.Step;
import dev.cistern.spill.SpillStore;
import dev.cistern.spill.Spillable;
import java.util.List;
import java.util.stream.Stream;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/// One operation moves a buffer of 16 MiB from a GPU to pinned memory, or back, and waits for it.
/// Calls go through all the buffers, and the transfer in the opposite direction is made between
/// calls, untimed.
@State(Scope.Thread)
@SuppressWarnings("NullAway.Init") // JMH calls the setup.
public class PinnedTransfer {
  public static final int BUFFERS = 8;

  private static final long BUFFER_BYTES = 16 << 20;
  private static final long ALL_BYTES = BUFFERS * BUFFER_BYTES;

  @Param("true")
  public boolean spills;

  private Runnable out;
  private Runnable back;

  @Setup
  public void start(SpillFixture fixture) {
    MemoryPool device = fixture.pool(Cuda.memory(0), ALL_BYTES);
    MemoryPool pinned = fixture.pool(Cuda.device(0).pinnedMemory(), ALL_BYTES);
    if (fixture.isStore()) {
      useStore(fixture.closeAtTearDown(SpillStore.builder().tier(device).tier(pinned).build()));
    } else {
      RawCuda driver = fixture.closeAtTearDown(new RawCuda());
      List<MemoryBuffer> here = buffersOf(device, fixture);
      List<MemoryBuffer> there = buffersOf(pinned, fixture);
      out = () -> copy(driver, here, there);
      back = () -> copy(driver, there, here);
    }
    out.run();
  }

  @Setup(Level.Invocation)
  public void transferBackUntimed() {
    back.run();
    if (!spills) {
      out.run();
    }
  }

  @Benchmark
  public void run() {
    (spills ? out : back).run();
  }

  /// Restores data for writing, so that every spill has to copy it.
  private void useStore(SpillStore store) {
    List<Spillable> all =
        Stream.generate(() -> store.allocate(BUFFER_BYTES)).limit(BUFFERS).toList();
    back = () -> all.forEach(data -> data.write().close());
    back.run();
    out =
        () -> {
          long copiedBytes = store.stats().bytes(Step.COPY_DOWN);
          store.spill(ALL_BYTES);
          if (store.stats().bytes(Step.COPY_DOWN) != copiedBytes + ALL_BYTES) {
            throw new IllegalStateException("Not all of the data was copied.");
          }
        };
  }

  private static List<MemoryBuffer> buffersOf(MemoryPool pool, SpillFixture fixture) {
    return Stream.generate(() -> fixture.closeAtTearDown(pool.allocate(BUFFER_BYTES)))
        .limit(BUFFERS)
        .toList();
  }

  private static void copy(RawCuda driver, List<MemoryBuffer> from, List<MemoryBuffer> to) {
    for (int index = 0; index < BUFFERS; index++) {
      driver.copy(from.get(index).address(), to.get(index).address(), BUFFER_BYTES);
    }
  }
}
