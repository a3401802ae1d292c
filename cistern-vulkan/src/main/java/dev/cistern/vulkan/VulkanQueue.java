package dev.cistern.vulkan;

import dev.cistern.spi.DeviceQueue;
import dev.cistern.spi.Fence;
import dev.cistern.spi.MemoryResource;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.locks.Lock;
import java.util.function.Consumer;
import org.lwjgl.vulkan.VkCommandBuffer;
import org.lwjgl.vulkan.VkQueue;

/// A `VkQueue`, for `Allocator.on`, `usedOn` and the copies that take a queue. Thread-safe.
///
/// Once the device is closed, this queue's work counts as done, and a further submission throws
/// `IllegalStateException`.
public final class VulkanQueue implements DeviceQueue {
  final Staging staging;
  private final DriverQueue driverQueue;
  private final DeviceLostLatch lostLatch;
  private final String name;
  private volatile boolean isFinished;

  VulkanQueue(
      DriverQueue driverQueue,
      DeviceLostLatch lostLatch,
      String name,
      MemoryResource stagingMemory) {
    this.driverQueue = driverQueue;
    this.lostLatch = lostLatch;
    this.name = name;
    staging = new Staging(this, stagingMemory);
  }

  /// Has `recorder` fill a command buffer, submits that, and returns a fence for it. The commands
  /// follow all earlier work on this queue and precede all later work, and the host sees what they
  /// wrote once the fence is reached. If `recorder` throws, nothing is submitted.
  ///
  /// Cistern cannot tell which buffers the commands use: say so with `usedOn`.
  ///
  /// @throws VulkanException if the driver fails
  public Fence submit(Consumer<VkCommandBuffer> recorder) {
    return fenceOf(driverQueue.submit(Objects.requireNonNull(recorder)));
  }

  /// Returns the queue itself. Hold [#lock()] for each call on it.
  public VkQueue vkQueue() {
    return driverQueue.queue();
  }

  /// Returns the index of its family.
  public int family() {
    return driverQueue.family();
  }

  /// Returns the lock that Cistern holds for each call on the queue, which it may make on any
  /// thread that uses or closes a buffer. Call nothing of Cistern's while you hold it.
  public Lock lock() {
    return driverQueue.lock();
  }

  /// Submits a barrier and a `VkFence`, after which the host sees all that earlier work wrote.
  @Override
  public Fence fence() {
    try {
      return isFinished ? PollingFence.REACHED : submit(List.of());
    } catch (VulkanException fault) {
      if (!lostLatch.record(fault).isDeviceLost()) {
        throw fault;
      }
      return lostLatch.fenceOf(_ -> true);
    }
  }

  /// Tells whether the device is closed.
  @Override
  public boolean isFinished() {
    return isFinished;
  }

  /// Returns false: without a barrier, Vulkan lets the work on one queue overlap.
  @Override
  public boolean runsInOrder() {
    return false;
  }

  @Override
  public String toString() {
    return name;
  }

  /// Waits for all the work, and gives the staging memory back. Buffers of other devices and of the
  /// host may still name this queue afterwards.
  void finish() {
    try (staging) {
      synchronize();
    } catch (VulkanException fault) {
      if (!fault.isDeviceLost()) {
        throw fault;
      }
    } finally {
      isFinished = true;
    }
  }

  Fence submit(List<DriverQueue.Transfer> transfers) {
    return fenceOf(driverQueue.submit(transfers));
  }

  private Fence fenceOf(long serial) {
    return lostLatch.fenceOf(timeoutNanos -> driverQueue.await(serial, timeoutNanos));
  }
}
