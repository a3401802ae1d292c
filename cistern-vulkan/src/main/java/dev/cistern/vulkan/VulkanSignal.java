package dev.cistern.vulkan;

import dev.cistern.spi.DeviceQueue;
import dev.cistern.spi.Fence;

/// A `VkFence`, or a value of a timeline semaphore, after which buffers may be reused. Thread-safe.
///
/// Give it to `usedOn` and close the buffer at once. Submit the work that signals it first: a
/// request that finds the pool full waits for it.
public final class VulkanSignal implements DeviceQueue, AutoCloseable {
  private final Driver driver;
  private final Driver.Point point;
  private final Gate gate = new Gate();
  private final Fence fence;
  private volatile boolean isReached;
  private volatile boolean isClosed;

  VulkanSignal(Driver driver, Loss loss, Driver.Point point) {
    this.driver = driver;
    this.point = point;
    fence = loss.fenceOf(this::isReachedWithin);
  }

  @Override
  public Fence fence() {
    return fence;
  }

  @Override
  public boolean isFinished() {
    return fence.isReached();
  }

  /// Returns false, since this stands for work that nothing can be put behind.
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
      if (fault.isLoss()) {
        forget();
      }
      throw fault;
    }
    forget();
  }

  @Override
  public String toString() {
    return point.isTimeline()
        ? "value %s of VkSemaphore 0x%x"
            .formatted(Long.toUnsignedString(point.value()), point.handle())
        : "VkFence 0x%x".formatted(point.handle());
  }

  private void forget() {
    isReached = true;
    isClosed = true;
    gate.shut();
  }

  private boolean isReachedWithin(long nanos) {
    if (!isReached) {
      try (Gate.Pass pass = gate.tryPass()) {
        if (pass != null && driver.reaches(point, nanos)) {
          isReached = true;
        }
      }
    }
    return isReached;
  }
}
