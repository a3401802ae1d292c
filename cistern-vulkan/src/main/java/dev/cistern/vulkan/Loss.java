package dev.cistern.vulkan;

import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/// Remembers that a device was lost. A driver may say so to one call and "not ready" to the next,
/// which would leave memory pending on work that will never end. Thread-safe.
final class Loss {
  private volatile @Nullable VulkanException first;

  /// Returns a fence for a wait of the driver's, which fails from the first loss on.
  Waits fenceOf(LongPredicate isReachedWithin) {
    return new Waits(
        nanos -> {
          VulkanException seen = first;
          if (seen != null) {
            throw VulkanException.of(seen.errorCode(), seen.call());
          }
          try {
            return isReachedWithin.test(nanos);
          } catch (VulkanException fault) {
            throw noted(fault);
          }
        });
  }

  VulkanException noted(VulkanException fault) {
    if (fault.isLoss()) {
      first = fault;
    }
    return fault;
  }
}
