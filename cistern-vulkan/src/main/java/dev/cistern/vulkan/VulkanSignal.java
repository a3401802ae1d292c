package dev.cistern.vulkan;

import dev.cistern.spi.DeviceQueue;
import dev.cistern.spi.Fence;

/// A `VkFence`, or a value of a timeline semaphore, after which buffers may be reused. Thread-safe.
///
/// Give it to `usedOn` and close the buffer at once. Submit the work that signals it first: a
/// request that finds the pool full waits for it.
public final class VulkanSignal implements DeviceQueue, AutoCloseable {
  private final Driver driver;
  private final Driver.SyncPoint point;
  private final CloseGuard closeGuard = new CloseGuard();
  private final Fence fence;
  private volatile boolean isReached;
  private volatile boolean isClosed;

  VulkanSignal(Driver driver, DeviceLostLatch lostLatch, Driver.SyncPoint point) {
    this.driver = driver;
    this.point = point;
    fence = lostLatch.fenceOf(this::isReachedWithin);
  }

  @Override
  public Fence fence() {
    return fence;
  }

  @Override
  public boolean isFinished() {
    return fence.isReached();
  }

  /// Returns false: a signal is not a real queue, so no work can be ordered behind it.
  @Override
  public boolean runsInOrder() {
    return false;
  }

  /// Waits for the signal. After this, and not before, the fence may be reset, and the fence or the
  /// semaphore destroyed.
  ///
  /// @throws IllegalStateException if this is already closed
  /// @throws VulkanException if the device is lost; this is then closed all the same
  @Override
  public void close() {
    if (isClosed) {
      throw new IllegalStateException("The signal of the " + this + " is already closed.");
    }
    try {
      fence.await();
    } catch (VulkanException fault) {
      if (fault.isDeviceLost()) {
        releaseHandle();
      }
      throw fault;
    }
    releaseHandle();
  }

  @Override
  public String toString() {
    return point.isTimeline()
        ? "value %s of VkSemaphore 0x%x"
            .formatted(Long.toUnsignedString(point.value()), point.handle())
        : "VkFence 0x%x".formatted(point.handle());
  }

  /// Stops using the handle, and waits for the threads that still are, so that the application can
  /// destroy it.
  private void releaseHandle() {
    isReached = true;
    isClosed = true;
    closeGuard.close();
  }

  private boolean isReachedWithin(long timeoutNanos) {
    if (!isReached) {
      try (CloseGuard.Permit permit = closeGuard.tryAcquire()) {
        if (permit != null && driver.await(point, timeoutNanos)) {
          isReached = true;
        }
      }
    }
    return isReached;
  }
}
