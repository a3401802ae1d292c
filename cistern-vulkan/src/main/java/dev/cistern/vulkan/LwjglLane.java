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

import dev.cistern.vulkan.internal.Scratch;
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

/// Submits to a real queue. The queue's lock is held only for `vkQueueSubmit`, and comes before
/// this object's own.
final class LwjglLane implements Lane {
  /// So many slots are kept after a burst.
  private static final int MOST_SPARE_SLOTS = 64;

  /// What one submission needs. It has a command pool to itself, so recording takes no lock.
  private static final class Slot {
    final long pool;
    final VkCommandBuffer commands;
    final long fence;

    /// The fence may not be reset while a thread waits for it.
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
  private final Gate gate;

  private final TreeMap<Long, Slot> running = new TreeMap<>();
  private final ArrayDeque<Slot> spare = new ArrayDeque<>();
  private long lastSerial;
  private volatile long doneSerial;

  LwjglLane(VkQueue queue, int family, Lock lock, Gate gate) {
    this.queue = queue;
    this.family = family;
    this.lock = lock;
    this.gate = gate;
    device = queue.getDevice();
  }

  @Override
  public long submit(List<Transfer> transfers) {
    return submit(commands -> transfers.forEach(transfer -> record(commands, transfer)));
  }

  @Override
  public long submit(Consumer<VkCommandBuffer> recorder) {
    try (Gate.Pass _ = gate.pass();
        Scratch scratch = Scratch.open()) {
      Slot slot = spareSlot();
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
  public boolean finishes(long serial, long nanos) {
    if (serial <= doneSerial) {
      return true;
    }
    try (Gate.Pass _ = gate.pass()) {
      Slot slot;
      synchronized (this) {
        reap();
        slot = running.get(serial);
        if (slot == null || nanos == 0) {
          return slot == null;
        }
        slot.waiters++;
      }
      try {
        return waitFor(slot, nanos);
      } finally {
        synchronized (this) {
          if (--slot.waiters == 0 && !running.containsKey(serial)) {
            keep(slot);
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

  /// For when the gate is shut. A wait on a lost device ends too, and all may then be destroyed.
  synchronized void close() {
    List<Slot> all = new ArrayList<>(spare);
    for (Slot slot : running.values()) {
      int _ = vkWaitForFences(device, new long[] {slot.fence}, true, -1);
      all.add(slot);
    }
    all.forEach(this::destroy);
    doneSerial = lastSerial;
  }

  private boolean waitFor(Slot slot, long nanos) {
    try (Scratch scratch = Scratch.open()) {
      int result = vkWaitForFences(device, scratch.longs(slot.fence), true, nanos);
      return check(result, "vkWaitForFences") == VK_SUCCESS;
    }
  }

  private void record(Slot slot, Consumer<VkCommandBuffer> recorder, Scratch scratch) {
    check(vkResetFences(device, scratch.longs(slot.fence)), "vkResetFences");
    check(vkResetCommandPool(device, slot.pool, 0), "vkResetCommandPool");
    VkCommandBufferBeginInfo once =
        VkCommandBufferBeginInfo.calloc(scratch)
            .sType$Default()
            .flags(VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
    check(vkBeginCommandBuffer(slot.commands, once), "vkBeginCommandBuffer");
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
    VkSubmitInfo work =
        VkSubmitInfo.calloc(scratch)
            .sType$Default()
            .pCommandBuffers(scratch.pointers(slot.commands));
    lock.lock();
    try {
      check(vkQueueSubmit(queue, work, slot.fence), "vkQueueSubmit");
      synchronized (this) {
        running.put(++lastSerial, slot);
        return lastSerial;
      }
    } finally {
      lock.unlock();
    }
  }

  private synchronized @Nullable Slot spareSlot() {
    reap();
    return spare.pollLast();
  }

  private void reap() {
    while (!running.isEmpty()) {
      Slot oldest = running.firstEntry().getValue();
      if (check(vkGetFenceStatus(device, oldest.fence), "vkGetFenceStatus") != VK_SUCCESS) {
        return;
      }
      doneSerial = running.pollFirstEntry().getKey();
      if (oldest.waiters == 0) {
        keep(oldest);
      }
    }
  }

  private void keep(Slot slot) {
    if (spare.size() < MOST_SPARE_SLOTS) {
      spare.add(slot);
    } else {
      destroy(slot);
    }
  }

  private Slot newSlot(Scratch scratch) {
    LongBuffer made = scratch.mallocLong(1);
    VkCommandPoolCreateInfo ofFamily =
        VkCommandPoolCreateInfo.calloc(scratch).sType$Default().queueFamilyIndex(family);
    check(vkCreateCommandPool(device, ofFamily, null, made), "vkCreateCommandPool");
    long pool = made.get(0);
    try {
      VkCommandBufferAllocateInfo one =
          VkCommandBufferAllocateInfo.calloc(scratch)
              .sType$Default()
              .commandPool(pool)
              .commandBufferCount(1);
      PointerBuffer commands = scratch.mallocPointer(1);
      check(vkAllocateCommandBuffers(device, one, commands), "vkAllocateCommandBuffers");
      VkFenceCreateInfo plain = VkFenceCreateInfo.calloc(scratch).sType$Default();
      check(vkCreateFence(device, plain, null, made), "vkCreateFence");
      return new Slot(pool, new VkCommandBuffer(commands.get(0), device), made.get(0));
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
