package dev.cistern.vulkan;

import dev.cistern.spi.Fence;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongPredicate;

/// A fence that repeats a timed wait in the driver until the work is done.
///
/// On a lost device [#isReached()] returns true, so that pending memory can be freed, but
/// [#await()] throws.
///
/// @param isReachedWithin waits up to the given parkNanoseconds, and returns whether the work is
///   done
record PollingFence(LongPredicate isReachedWithin) implements Fence {
  static final Fence REACHED = new PollingFence(_ -> true);

  /// Bounds each wait in the driver, so that the device can be closed between two of them.
  private static final long MAX_DRIVER_WAIT_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

  private static final long MIN_PARK_NANOS = TimeUnit.MICROSECONDS.toNanos(10);
  private static final long MAX_PARK_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

  @Override
  public boolean isReached() {
    try {
      return isReachedWithin.test(0);
    } catch (VulkanException fault) {
      if (fault.isDeviceLost()) {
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
    while (!isReachedWithin.test(MAX_DRIVER_WAIT_NANOS)) {
      Thread.onSpinWait();
    }
  }

  /// Polls with exponential backoff. A virtual thread that blocked in the driver would pin its
  /// carrier, and no other virtual thread could run there.
  private void poll() {
    boolean interrupted = false;
    try {
      for (long parkNanos = MIN_PARK_NANOS; !isReachedWithin.test(0); ) {
        interrupted |= Thread.interrupted();
        LockSupport.parkNanos(parkNanos);
        parkNanos = Math.min(2 * parkNanos, MAX_PARK_NANOS);
      }
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }
}
