package dev.cistern.benchmarks.workloads;

import dev.cistern.benchmarks.contenders.Slots;
import java.util.concurrent.atomic.AtomicLongArray;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Group;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.infra.Control;

/// One thread allocates and writes, and another frees. One operation is one buffer's way through
/// the bounded ring between them.
@State(Scope.Group)
@SuppressWarnings("NullAway.Init") // JMH calls the setup.
public class HandOver {
  private static final int RING_SLOTS = 1024;

  /// Counts lie 128 bytes apart, and as far from the array's ends, to share no cache line.
  private static final int SPACING = 16;

  private static final int PRODUCED = SPACING;
  private static final int CONSUMED = 2 * SPACING;

  @Param("256")
  public int byteSize;

  private final AtomicLongArray counts = new AtomicLongArray(3 * SPACING);
  private Slots ring;

  /// One end of the ring. It reads the other end's count only when it has used up what it last saw.
  @State(Scope.Thread)
  public static class End {
    private long count;
    private long bound;

    @Setup
    public void start(SharedContender sharedContender) {
      sharedContender.attach();
    }
  }

  @Setup
  public void start(SharedContender sharedContender) {
    ring = sharedContender.attach().slots(RING_SLOTS);
    sharedContender.beforeClosing(
        () -> {
          for (long left = counts.get(CONSUMED); left < counts.get(PRODUCED); left++) {
            ring.free(slot(left));
          }
        });
  }

  @Benchmark
  @Group("run")
  public void produce(End end, Control control) {
    if (end.count < end.bound || await(end, CONSUMED, RING_SLOTS, control)) {
      ring.allocate(slot(end.count), byteSize);
      counts.setRelease(PRODUCED, ++end.count);
    }
  }

  @Benchmark
  @Group("run")
  public void consume(End end, Control control) {
    if (end.count < end.bound || await(end, PRODUCED, 0, control)) {
      ring.free(slot(end.count));
      counts.setRelease(CONSUMED, ++end.count);
    }
  }

  /// Waits until `end` is less than `lead` ahead of the other's count. Gives up when the iteration
  /// is over, since the other thread may have left.
  private boolean await(End end, int other, int lead, Control control) {
    while (true) {
      end.bound = counts.getAcquire(other) + lead;
      if (end.count < end.bound) {
        return true;
      }
      if (control.stopMeasurement) {
        return false;
      }
      Thread.onSpinWait();
    }
  }

  private static int slot(long count) {
    return (int) count & (RING_SLOTS - 1);
  }
}
