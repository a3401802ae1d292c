package dev.cistern.vulkan;

import dev.cistern.spi.Fence;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongPredicate;

/// A fence for anything that the driver can wait for, for a given number of nanoseconds.
///
/// On a lost device it counts as reached, so that memory can go back, but a wait for it throws.
record Waits(LongPredicate isReachedWithin) implements Fence {
  static final Fence DONE = new Waits(_ -> true);

  /// A wait is cut into such parts, so that the device can be closed meanwhile.
  private static final long LONGEST_CALL_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

  private static final long FIRST_NAP_NANOS = TimeUnit.MICROSECONDS.toNanos(10);
  private static final long LONGEST_NAP_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

  @Override
  public boolean isReached() {
    try {
      return isReachedWithin.test(0);
    } catch (VulkanException fault) {
      if (fault.isLoss()) {
        return true;
      }
      throw fault;
    }
  }

  @Override
  public void await() {
    if (Thread.currentThread().isVirtual()) {
      poll();
      return;
    }
    while (!isReachedWithin.test(LONGEST_CALL_NANOS)) {
      Thread.onSpinWait();
    }
  }

  /// A virtual thread that waited in the driver would keep its carrier from all others.
  private void poll() {
    boolean interrupted = false;
    try {
      for (long nanos = FIRST_NAP_NANOS; !isReachedWithin.test(0); ) {
        interrupted |= Thread.interrupted();
        LockSupport.parkNanos(nanos);
        nanos = Math.min(2 * nanos, LONGEST_NAP_NANOS);
      }
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }
}
