package dev.cistern.vulkan;

import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/// Remembers that a device was lost. Thread-safe.
///
/// A driver may report the loss to one call and answer "not ready" to the next. Without this latch,
/// memory would stay pending on work that will never finish.
final class DeviceLostLatch {
  private volatile @Nullable VulkanException lostFault;

  /// Returns a fence that waits through `isReachedWithin`. Once any call has reported the loss, the
  /// fence reports it too, without asking the driver.
  PollingFence fenceOf(LongPredicate isReachedWithin) {
    return new PollingFence(
        timeoutNanos -> {
          VulkanException seen = lostFault;
          if (seen != null) {
            throw VulkanException.of(seen.errorCode(), seen.call());
          }
          try {
            return isReachedWithin.test(timeoutNanos);
          } catch (VulkanException fault) {
            throw record(fault);
          }
        });
  }

  /// Sets the latch if `fault` reports a lost device, and returns `fault`.
  VulkanException record(VulkanException fault) {
    if (fault.isDeviceLost()) {
      lostFault = fault;
    }
    return fault;
  }
}
