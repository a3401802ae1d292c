package dev.cistern.benchmarks.workloads;

import dev.cistern.benchmarks.contenders.Contender;
import dev.cistern.benchmarks.contenders.Slots;
import java.util.stream.IntStream;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.infra.ThreadParams;

/// One operation frees a live buffer at random, and allocates and writes one of a log-uniform size
/// in its place. Each thread has buffers and a sequence of its own.
@State(Scope.Thread)
@SuppressWarnings("NullAway.Init") // JMH calls the setup.
public class Churn {
  private static final long SEED = 0xC157E24L;
  private static final int MIN_BYTES = 64;

  /// How many buffers are live and take part.
  @Param("1024")
  public int churned;

  /// How many more stay live throughout. They are allocated between the churned buffers, to scatter
  /// those over the whole heap.
  @Param("0")
  public int longLived;

  @Param("1048576")
  public int maxBytes;

  private ChurnSequence steps;
  private Slots slots;
  private int next;

  @Setup
  public void start(SharedContender sharedContender, ThreadParams thread) {
    Contender contender = sharedContender.attach();
    steps = new ChurnSequence(SEED + thread.getThreadIndex(), churned, MIN_BYTES, maxBytes);
    slots = contender.slots(churned);
    Slots standing = contender.slots(longLived);
    int placed = 0;
    for (int slot = 0; slot < churned; slot++) {
      slots.allocate(slot, steps.byteSize(steps.at(next++)));
      while (placed < (slot + 1L) * longLived / churned) {
        standing.allocate(placed++, steps.byteSize(steps.at(next++)));
      }
    }
    sharedContender.beforeClosing(() -> IntStream.range(0, churned).forEach(slots::free));
    sharedContender.beforeClosing(() -> IntStream.range(0, longLived).forEach(standing::free));
  }

  @Benchmark
  public void run() {
    int step = steps.at(next++);
    int slot = steps.slot(step);
    slots.free(slot);
    slots.allocate(slot, steps.byteSize(step));
  }
}
