package dev.cistern.vulkan;

import static dev.cistern.vulkan.VulkanException.check;
import static org.lwjgl.vulkan.VK10.VK_ACCESS_HOST_READ_BIT;
import static org.lwjgl.vulkan.VK10.VK_ACCESS_HOST_WRITE_BIT;
import static org.lwjgl.vulkan.VK10.VK_ACCESS_MEMORY_READ_BIT;
import static org.lwjgl.vulkan.VK10.VK_ACCESS_MEMORY_WRITE_BIT;
import static org.lwjgl.vulkan.VK10.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
import static org.lwjgl.vulkan.VK10.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
import static org.lwjgl.vulkan.VK10.VK_PIPELINE_STAGE_HOST_BIT;
import static org.lwjgl.vulkan.VK10.VK_SUCCESS;
import static org.lwjgl.vulkan.VK10.vkAllocateCommandBuffers;
import static org.lwjgl.vulkan.VK10.vkBeginCommandBuffer;
import static org.lwjgl.vulkan.VK10.vkCmdCopyBuffer;
import static org.lwjgl.vulkan.VK10.vkCmdFillBuffer;
import static org.lwjgl.vulkan.VK10.vkCmdPipelineBarrier;
import static org.lwjgl.vulkan.VK10.vkCreateCommandPool;
import static org.lwjgl.vulkan.VK10.vkCreateFence;
import static org.lwjgl.vulkan.VK10.vkDestroyCommandPool;
import static org.lwjgl.vulkan.VK10.vkDestroyFence;
import static org.lwjgl.vulkan.VK10.vkEndCommandBuffer;
import static org.lwjgl.vulkan.VK10.vkGetFenceStatus;
import static org.lwjgl.vulkan.VK10.vkQueueSubmit;
import static org.lwjgl.vulkan.VK10.vkResetCommandPool;
import static org.lwjgl.vulkan.VK10.vkResetFences;
import static org.lwjgl.vulkan.VK10.vkWaitForFences;

import java.nio.LongBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import java.util.concurrent.locks.Lock;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.lwjgl.PointerBuffer;
import org.lwjgl.vulkan.VkBufferCopy;
import org.lwjgl.vulkan.VkCommandBuffer;
import org.lwjgl.vulkan.VkCommandBufferAllocateInfo;
import org.lwjgl.vulkan.VkCommandBufferBeginInfo;
import org.lwjgl.vulkan.VkCommandPoolCreateInfo;
import org.lwjgl.vulkan.VkDevice;
import org.lwjgl.vulkan.VkFenceCreateInfo;
import org.lwjgl.vulkan.VkMemoryBarrier;
import org.lwjgl.vulkan.VkQueue;
import org.lwjgl.vulkan.VkSubmitInfo;

/// Submits to a real `VkQueue`, through LWJGL.
///
/// The queue's lock is held only around `vkQueueSubmit`. Lock order: the queue's lock first, then
/// this object's monitor.
final class LwjglQueue implements DriverQueue {
  /// Bounds the slots that are kept for reuse after a burst of submissions.
  private static final int MAX_FREE_SLOTS = 64;

  /// The Vulkan objects of one submission. Each slot has its own command pool, so that recording
  /// needs no lock.
  private static final class Slot {
    final long pool;
    final VkCommandBuffer commands;
    final long fence;

    /// The threads that are waiting for `fence`. The slot cannot be reused until there are none,
    /// because Vulkan forbids resetting a fence during a wait.
    int waiters;

    Slot(long pool, VkCommandBuffer commands, long fence) {
      this.pool = pool;
      this.commands = commands;
      this.fence = fence;
    }
  }

  private final VkDevice device;
  private final VkQueue queue;
  private final int family;
  private final Lock lock;
  private final CloseGuard closeGuard;

  private final TreeMap<Long, Slot> inFlight = new TreeMap<>();
  private final ArrayDeque<Slot> freeSlots = new ArrayDeque<>();
  private long lastSerial;
  private volatile long completedSerial;

  LwjglQueue(VkQueue queue, int family, Lock lock, CloseGuard closeGuard) {
    this.queue = queue;
    this.family = family;
    this.lock = lock;
    this.closeGuard = closeGuard;
    device = queue.getDevice();
  }

  @Override
  public long submit(List<Transfer> transfers) {
    return submit(commands -> transfers.forEach(transfer -> record(commands, transfer)));
  }

  @Override
  public long submit(Consumer<VkCommandBuffer> recorder) {
    try (CloseGuard.Permit _ = closeGuard.acquire();
        Scratch scratch = Scratch.open()) {
      Slot slot = takeFreeSlot();
      slot = slot != null ? slot : newSlot(scratch);
      try {
        record(slot, recorder, scratch);
        return submit(slot, scratch);
      } catch (RuntimeException | Error fault) {
        destroy(slot);
        throw fault;
      }
    }
  }

  @Override
  public boolean await(long serial, long timeoutNanos) {
    if (serial <= completedSerial) {
      return true;
    }
    try (CloseGuard.Permit _ = closeGuard.acquire()) {
      Slot slot;
      synchronized (this) {
        retireCompleted();
        slot = inFlight.get(serial);
        if (slot == null || timeoutNanos == 0) {
          return slot == null;
        }
        slot.waiters++;
      }
      try {
        return waitFor(slot, timeoutNanos);
      } finally {
        synchronized (this) {
          if (--slot.waiters == 0 && !inFlight.containsKey(serial)) {
            recycle(slot);
          }
        }
      }
    }
  }

  @Override
  public VkQueue queue() {
    return queue;
  }

  @Override
  public int family() {
    return family;
  }

  @Override
  public Lock lock() {
    return lock;
  }

  /// Waits for the submissions in flight, and destroys every slot. The device's guard must be
  /// closed first.
  ///
  /// The result of each wait is ignored: on a lost device the wait fails, and Vulkan then allows
  /// the objects to be destroyed.
  synchronized void close() {
    List<Slot> all = new ArrayList<>(freeSlots);
    for (Slot slot : inFlight.values()) {
      int _ = vkWaitForFences(device, new long[] {slot.fence}, true, -1);
      all.add(slot);
    }
    all.forEach(this::destroy);
    completedSerial = lastSerial;
  }

  private boolean waitFor(Slot slot, long timeoutNanos) {
    try (Scratch scratch = Scratch.open()) {
      int result = vkWaitForFences(device, scratch.longs(slot.fence), true, timeoutNanos);
      return check(result, "vkWaitForFences") == VK_SUCCESS;
    }
  }

  private void record(Slot slot, Consumer<VkCommandBuffer> recorder, Scratch scratch) {
    check(vkResetFences(device, scratch.longs(slot.fence)), "vkResetFences");
    check(vkResetCommandPool(device, slot.pool, 0), "vkResetCommandPool");
    VkCommandBufferBeginInfo beginInfo =
        VkCommandBufferBeginInfo.calloc(scratch)
            .sType$Default()
            .flags(VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
    check(vkBeginCommandBuffer(slot.commands, beginInfo), "vkBeginCommandBuffer");
    barrier(slot.commands, scratch);
    recorder.accept(slot.commands);
    barrier(slot.commands, scratch);
    check(vkEndCommandBuffer(slot.commands), "vkEndCommandBuffer");
  }

  /// A fence alone would not make the device's writes visible to the host.
  private static void barrier(VkCommandBuffer commands, Scratch scratch) {
    VkMemoryBarrier.Buffer barrier =
        VkMemoryBarrier.calloc(1, scratch)
            .sType$Default()
            .srcAccessMask(VK_ACCESS_MEMORY_WRITE_BIT)
            .dstAccessMask(
                VK_ACCESS_MEMORY_READ_BIT
                    | VK_ACCESS_MEMORY_WRITE_BIT
                    | VK_ACCESS_HOST_READ_BIT
                    | VK_ACCESS_HOST_WRITE_BIT);
    int all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    vkCmdPipelineBarrier(commands, all, all | VK_PIPELINE_STAGE_HOST_BIT, 0, barrier, null, null);
  }

  private static void record(VkCommandBuffer commands, Transfer transfer) {
    switch (transfer) {
      case Fill fill ->
          vkCmdFillBuffer(commands, fill.buffer(), fill.offset(), fill.byteSize(), fill.word());
      case Copy copy -> {
        try (Scratch scratch = Scratch.open()) {
          VkBufferCopy.Buffer region =
              VkBufferCopy.calloc(1, scratch)
                  .srcOffset(copy.sourceOffset())
                  .dstOffset(copy.targetOffset())
                  .size(copy.byteSize());
          vkCmdCopyBuffer(commands, copy.source(), copy.target(), region);
        }
      }
    }
  }

  private long submit(Slot slot, Scratch scratch) {
    VkSubmitInfo submitInfo =
        VkSubmitInfo.calloc(scratch)
            .sType$Default()
            .pCommandBuffers(scratch.pointers(slot.commands));
    lock.lock();
    try {
      check(vkQueueSubmit(queue, submitInfo, slot.fence), "vkQueueSubmit");
      synchronized (this) {
        inFlight.put(++lastSerial, slot);
        return lastSerial;
      }
    } finally {
      lock.unlock();
    }
  }

  private synchronized @Nullable Slot takeFreeSlot() {
    retireCompleted();
    return freeSlots.pollLast();
  }

  /// Retires the submissions that are done, oldest first. The caller holds this object's monitor.
  private void retireCompleted() {
    while (!inFlight.isEmpty()) {
      Slot oldest = inFlight.firstEntry().getValue();
      if (check(vkGetFenceStatus(device, oldest.fence), "vkGetFenceStatus") != VK_SUCCESS) {
        return;
      }
      completedSerial = inFlight.pollFirstEntry().getKey();
      if (oldest.waiters == 0) {
        recycle(oldest);
      }
    }
  }

  private void recycle(Slot slot) {
    if (freeSlots.size() < MAX_FREE_SLOTS) {
      freeSlots.add(slot);
    } else {
      destroy(slot);
    }
  }

  private Slot newSlot(Scratch scratch) {
    LongBuffer out = scratch.mallocLong(1);
    VkCommandPoolCreateInfo poolInfo =
        VkCommandPoolCreateInfo.calloc(scratch).sType$Default().queueFamilyIndex(family);
    check(vkCreateCommandPool(device, poolInfo, null, out), "vkCreateCommandPool");
    long pool = out.get(0);
    try {
      VkCommandBufferAllocateInfo bufferInfo =
          VkCommandBufferAllocateInfo.calloc(scratch)
              .sType$Default()
              .commandPool(pool)
              .commandBufferCount(1);
      PointerBuffer commands = scratch.mallocPointer(1);
      check(vkAllocateCommandBuffers(device, bufferInfo, commands), "vkAllocateCommandBuffers");
      VkFenceCreateInfo fenceInfo = VkFenceCreateInfo.calloc(scratch).sType$Default();
      check(vkCreateFence(device, fenceInfo, null, out), "vkCreateFence");
      return new Slot(pool, new VkCommandBuffer(commands.get(0), device), out.get(0));
    } catch (RuntimeException | Error fault) {
      vkDestroyCommandPool(device, pool, null);
      throw fault;
    }
  }

  private void destroy(Slot slot) {
    vkDestroyFence(device, slot.fence, null);
    vkDestroyCommandPool(device, slot.pool, null);
  }
}
