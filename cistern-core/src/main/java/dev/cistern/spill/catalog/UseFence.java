package dev.cistern.spill.catalog;

import dev.cistern.spi.DeviceQueue;
import dev.cistern.spi.Fence;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/// The end of some device work on an entry. One thread at a time uses a mark.
public final class UseFence {
  /// Two readers may add their marks in another order than they recorded them in.
  private static final AtomicLong STEPS = new AtomicLong();

  public final DeviceQueue queue;
  private final long stepBefore = STEPS.incrementAndGet();
  private final long stepAfter;

  /// Whether the work may write.
  boolean writes;

  /// Null if the queue threw when asked for it. It is then asked again when the fence is needed.
  private @Nullable Fence fence;

  private UseFence(DeviceQueue queue, boolean writes) {
    this.queue = queue;
    this.writes = writes;
    try {
      fence = queue.fence();
    } catch (RuntimeException _) {
      // The fault comes again, to a caller that it concerns.
    }
    stepAfter = STEPS.incrementAndGet();
  }

  /// Marks the work that is on some queues now.
  public static List<UseFence> now(List<DeviceQueue> queues, boolean writes) {
    return queues.stream().map(queue -> new UseFence(queue, writes)).toList();
  }

  /// Takes on what an earlier mark of the same queue stood for, and tells whether it was one.
  boolean absorbs(UseFence other) {
    boolean isLater = queue.equals(other.queue) && other.stepAfter < stepBefore;
    writes |= isLater && other.writes;
    return isLater;
  }

  public void await() {
    fence().await();
  }

  /// As [#isReached()], but throws the queue's fault.
  public boolean poll() {
    return fence().isReached();
  }

  boolean isReached() {
    try {
      return fence != null && fence.isReached();
    } catch (RuntimeException _) {
      // The pool then keeps the memory pending, and reports the queue.
      return false;
    }
  }

  public void close() {
    Fence last = fence;
    fence = null;
    if (last != null) {
      last.close();
    }
  }

  private Fence fence() {
    if (fence == null) {
      fence = queue.fence();
    }
    return fence;
  }
}
