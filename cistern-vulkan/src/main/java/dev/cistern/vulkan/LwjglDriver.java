package dev.cistern.vulkan;

import static dev.cistern.vulkan.VulkanException.check;
import static org.lwjgl.vulkan.VK10.VK_ERROR_OUT_OF_DEVICE_MEMORY;
import static org.lwjgl.vulkan.VK10.VK_ERROR_OUT_OF_HOST_MEMORY;
import static org.lwjgl.vulkan.VK10.VK_ERROR_TOO_MANY_OBJECTS;
import static org.lwjgl.vulkan.VK10.VK_SHARING_MODE_CONCURRENT;
import static org.lwjgl.vulkan.VK10.VK_SUCCESS;
import static org.lwjgl.vulkan.VK10.VK_WHOLE_SIZE;
import static org.lwjgl.vulkan.VK10.vkAllocateMemory;
import static org.lwjgl.vulkan.VK10.vkBindBufferMemory;
import static org.lwjgl.vulkan.VK10.vkBindImageMemory;
import static org.lwjgl.vulkan.VK10.vkCreateBuffer;
import static org.lwjgl.vulkan.VK10.vkDestroyBuffer;
import static org.lwjgl.vulkan.VK10.vkFlushMappedMemoryRanges;
import static org.lwjgl.vulkan.VK10.vkFreeMemory;
import static org.lwjgl.vulkan.VK10.vkInvalidateMappedMemoryRanges;
import static org.lwjgl.vulkan.VK10.vkMapMemory;
import static org.lwjgl.vulkan.VK10.vkUnmapMemory;
import static org.lwjgl.vulkan.VK10.vkWaitForFences;
import static org.lwjgl.vulkan.VK11.vkGetBufferMemoryRequirements2;
import static org.lwjgl.vulkan.VK11.vkGetImageMemoryRequirements2;
import static org.lwjgl.vulkan.VK12.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT;
import static org.lwjgl.vulkan.VK12.vkGetBufferDeviceAddress;
import static org.lwjgl.vulkan.VK12.vkWaitSemaphores;

import java.nio.LongBuffer;
import java.util.List;
import java.util.concurrent.locks.Lock;
import org.jspecify.annotations.Nullable;
import org.lwjgl.PointerBuffer;
import org.lwjgl.vulkan.KHRBufferDeviceAddress;
import org.lwjgl.vulkan.KHRTimelineSemaphore;
import org.lwjgl.vulkan.VkBufferCreateInfo;
import org.lwjgl.vulkan.VkBufferDeviceAddressInfo;
import org.lwjgl.vulkan.VkBufferMemoryRequirementsInfo2;
import org.lwjgl.vulkan.VkDevice;
import org.lwjgl.vulkan.VkImageMemoryRequirementsInfo2;
import org.lwjgl.vulkan.VkMappedMemoryRange;
import org.lwjgl.vulkan.VkMemoryAllocateFlagsInfo;
import org.lwjgl.vulkan.VkMemoryAllocateInfo;
import org.lwjgl.vulkan.VkMemoryDedicatedAllocateInfo;
import org.lwjgl.vulkan.VkMemoryDedicatedRequirements;
import org.lwjgl.vulkan.VkMemoryRequirements;
import org.lwjgl.vulkan.VkMemoryRequirements2;
import org.lwjgl.vulkan.VkQueue;
import org.lwjgl.vulkan.VkSemaphoreWaitInfo;

/// The [Driver] of a real `VkDevice`, through LWJGL.
final class LwjglDriver implements Driver {
  record QueueInfo(VkQueue queue, int family, Lock lock) {}

  private final VkDevice device;
  private final Properties properties;
  private final boolean hasBudgets;
  private final CloseGuard closeGuard = new CloseGuard();
  private final List<LwjglQueue> queues;
  private final int[] families;
  private final Runnable afterClose;

  LwjglDriver(
      VkDevice device, List<QueueInfo> queueInfos, boolean hasAddresses, Runnable afterClose) {
    this.device = device;
    this.afterClose = afterClose;
    properties =
        PhysicalDevices.propertiesOf(
            device.getPhysicalDevice(), device.getCapabilities().Vulkan13, hasAddresses);
    hasBudgets = PhysicalDevices.hasBudgets(device.getPhysicalDevice());
    queues =
        queueInfos.stream()
            .map(info -> new LwjglQueue(info.queue(), info.family(), info.lock(), closeGuard))
            .toList();
    families = queueInfos.stream().mapToInt(QueueInfo::family).distinct().toArray();
  }

  @Override
  public Properties properties() {
    return properties;
  }

  @Override
  public List<DriverQueue> queues() {
    return List.copyOf(queues);
  }

  @Override
  public VkDevice device() {
    return device;
  }

  @Override
  public @Nullable HeapBudget budgetOf(int heap) {
    return hasBudgets ? PhysicalDevices.budgetOf(device.getPhysicalDevice(), heap) : null;
  }

  @Override
  public long allocateMemory(int type, long byteSize, @Nullable BindTarget dedicatedTo) {
    try (Scratch scratch = Scratch.open()) {
      var info =
          VkMemoryAllocateInfo.calloc(scratch)
              .sType$Default()
              .memoryTypeIndex(type)
              .allocationSize(byteSize);
      if (dedicatedTo != null) {
        var dedicated = VkMemoryDedicatedAllocateInfo.calloc(scratch).sType$Default();
        long handle = dedicatedTo.handle();
        info.pNext(dedicatedTo.isImage() ? dedicated.image(handle) : dedicated.buffer(handle));
      }
      if (properties.hasAddresses()) {
        info.pNext(
            VkMemoryAllocateFlagsInfo.calloc(scratch)
                .sType$Default()
                .flags(VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT));
      }
      LongBuffer out = scratch.mallocLong(1);
      int result = vkAllocateMemory(device, info, null, out);
      return hadRoom(result, "vkAllocateMemory") ? out.get(0) : 0;
    }
  }

  @Override
  public void freeMemory(long memory) {
    unlessClosed(() -> vkFreeMemory(device, memory, null));
  }

  @Override
  public long createBuffer(long byteSize, int usageFlags) {
    try (Scratch scratch = Scratch.open()) {
      var info =
          VkBufferCreateInfo.calloc(scratch).sType$Default().size(byteSize).usage(usageFlags);
      if (families.length > 1) {
        info.sharingMode(VK_SHARING_MODE_CONCURRENT)
            .queueFamilyIndexCount(families.length)
            .pQueueFamilyIndices(scratch.ints(families));
      }
      LongBuffer out = scratch.mallocLong(1);
      return hadRoom(vkCreateBuffer(device, info, null, out), "vkCreateBuffer") ? out.get(0) : 0;
    }
  }

  @Override
  public void destroyBuffer(long buffer) {
    unlessClosed(() -> vkDestroyBuffer(device, buffer, null));
  }

  @Override
  public Requirements requirementsOf(BindTarget target) {
    try (CloseGuard.Permit _ = closeGuard.acquire();
        Scratch scratch = Scratch.open()) {
      var dedication = VkMemoryDedicatedRequirements.calloc(scratch).sType$Default();
      var result = VkMemoryRequirements2.calloc(scratch).sType$Default().pNext(dedication);
      if (target.isImage()) {
        var image = VkImageMemoryRequirementsInfo2.calloc(scratch).sType$Default();
        vkGetImageMemoryRequirements2(device, image.image(target.handle()), result);
      } else {
        var buffer = VkBufferMemoryRequirementsInfo2.calloc(scratch).sType$Default();
        vkGetBufferMemoryRequirements2(device, buffer.buffer(target.handle()), result);
      }
      VkMemoryRequirements requirements = result.memoryRequirements();
      return new Requirements(
          requirements.size(),
          requirements.alignment(),
          requirements.memoryTypeBits(),
          dedication.prefersDedicatedAllocation(),
          dedication.requiresDedicatedAllocation());
    }
  }

  @Override
  public void bind(BindTarget target, long memory, long offset) {
    if (target.isImage()) {
      check(vkBindImageMemory(device, target.handle(), memory, offset), "vkBindImageMemory");
    } else {
      check(vkBindBufferMemory(device, target.handle(), memory, offset), "vkBindBufferMemory");
    }
  }

  @Override
  public long deviceAddressOf(long buffer) {
    try (Scratch scratch = Scratch.open()) {
      var info = VkBufferDeviceAddressInfo.calloc(scratch).sType$Default().buffer(buffer);
      return device.getCapabilities().Vulkan12
          ? vkGetBufferDeviceAddress(device, info)
          : KHRBufferDeviceAddress.vkGetBufferDeviceAddressKHR(device, info);
    }
  }

  @Override
  public long map(long memory) {
    try (Scratch scratch = Scratch.open()) {
      PointerBuffer address = scratch.mallocPointer(1);
      check(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, address), "vkMapMemory");
      return address.get(0);
    }
  }

  @Override
  public void unmap(long memory) {
    unlessClosed(() -> vkUnmapMemory(device, memory));
  }

  @Override
  public void flush(long memory, long offset, long byteSize) {
    try (Scratch scratch = Scratch.open()) {
      check(
          vkFlushMappedMemoryRanges(device, range(memory, offset, byteSize, scratch)),
          "vkFlushMappedMemoryRanges");
    }
  }

  @Override
  public void invalidate(long memory, long offset, long byteSize) {
    try (Scratch scratch = Scratch.open()) {
      check(
          vkInvalidateMappedMemoryRanges(device, range(memory, offset, byteSize, scratch)),
          "vkInvalidateMappedMemoryRanges");
    }
  }

  @Override
  public boolean await(SyncPoint point, long timeoutNanos) {
    try (CloseGuard.Permit _ = closeGuard.acquire();
        Scratch scratch = Scratch.open()) {
      LongBuffer handle = scratch.longs(point.handle());
      if (!point.isTimeline()) {
        return check(vkWaitForFences(device, handle, true, timeoutNanos), "vkWaitForFences")
            == VK_SUCCESS;
      }
      var info =
          VkSemaphoreWaitInfo.calloc(scratch)
              .sType$Default()
              .semaphoreCount(1)
              .pSemaphores(handle)
              .pValues(scratch.longs(point.value()));
      int result =
          device.getCapabilities().Vulkan12
              ? vkWaitSemaphores(device, info, timeoutNanos)
              : KHRTimelineSemaphore.vkWaitSemaphoresKHR(device, info, timeoutNanos);
      return check(result, "vkWaitSemaphores") == VK_SUCCESS;
    }
  }

  @Override
  public void close() {
    closeGuard.close();
    queues.forEach(LwjglQueue::close);
    afterClose.run();
  }

  /// Skips `call` if the device is closed. A failed wait can leave staging memory pending, and that
  /// memory is then freed after the device has been destroyed.
  private void unlessClosed(Runnable call) {
    try (CloseGuard.Permit permit = closeGuard.tryAcquire()) {
      if (permit != null) {
        call.run();
      }
    }
  }

  private static VkMappedMemoryRange range(
      long memory, long offset, long byteSize, Scratch scratch) {
    return VkMappedMemoryRange.calloc(scratch)
        .sType$Default()
        .memory(memory)
        .offset(offset)
        .size(byteSize);
  }

  /// Returns false if the driver ran out of memory or objects, and throws for any other error.
  private static boolean hadRoom(int result, String call) {
    return result != VK_ERROR_OUT_OF_DEVICE_MEMORY
        && result != VK_ERROR_OUT_OF_HOST_MEMORY
        && result != VK_ERROR_TOO_MANY_OBJECTS
        && check(result, call) == VK_SUCCESS;
  }
}
