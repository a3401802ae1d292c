package dev.cistern.benchmarks.contenders;

import static org.lwjgl.system.MemoryUtil.memGetLong;
import static org.lwjgl.system.MemoryUtil.nmemAllocChecked;
import static org.lwjgl.system.MemoryUtil.nmemFree;

import dev.cistern.vulkan.Vulkan;
import dev.cistern.vulkan.VulkanDevice;
import java.util.List;
import org.lwjgl.util.vma.Vma;
import org.lwjgl.util.vma.VmaAllocationCreateInfo;
import org.lwjgl.util.vma.VmaAllocationInfo;
import org.lwjgl.util.vma.VmaAllocatorCreateInfo;
import org.lwjgl.util.vma.VmaBudget;
import org.lwjgl.util.vma.VmaVulkanFunctions;
import org.lwjgl.vulkan.VK11;
import org.lwjgl.vulkan.VkDevice;
import org.lwjgl.vulkan.VkInstance;
import org.lwjgl.vulkan.VkMemoryRequirements;

/// VMA's allocator through LWJGL's bare calls on structs that are made once. It is asked only for
/// memory, and not for a `VkBuffer` each time, since Cistern makes none either.
final class VmaAllocator extends PointerContender implements VulkanContender {
  static final int MIN_TIME = Vma.VMA_ALLOCATION_CREATE_STRATEGY_MIN_TIME_BIT;
  static final int DEFAULT_SEARCH = 0;

  /// What drivers commonly ask of a storage buffer, which is less than Cistern rounds to.
  private static final int ALIGNMENT_BYTES = 64;

  private final VulkanDevice device = Vulkan.open(0);
  private final long handleAddress = nmemAllocChecked(Long.BYTES);
  private final VkMemoryRequirements requirements = VkMemoryRequirements.calloc();
  private final VmaAllocationCreateInfo createInfo = VmaAllocationCreateInfo.calloc();
  private final VmaAllocationInfo allocationInfo = VmaAllocationInfo.calloc();
  private final long allocator;

  VmaAllocator(int search) {
    requirements.alignment(ALIGNMENT_BYTES).memoryTypeBits(-1);
    createInfo.flags(search).requiredFlags(VK11.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    VkDevice vkDevice = device.vkDevice();
    VkInstance instance = vkDevice.getPhysicalDevice().getInstance();
    try (VmaVulkanFunctions functions = VmaVulkanFunctions.calloc();
        VmaAllocatorCreateInfo info = VmaAllocatorCreateInfo.calloc()) {
      info.instance(instance)
          .physicalDevice(vkDevice.getPhysicalDevice())
          .device(vkDevice)
          .vulkanApiVersion(VK11.VK_API_VERSION_1_1)
          .pVulkanFunctions(functions.set(instance, vkDevice));
      if (Vma.nvmaCreateAllocator(info.address(), handleAddress) != VK11.VK_SUCCESS) {
        throw new IllegalStateException("VMA did not create its allocator.");
      }
    }
    allocator = memGetLong(handleAddress);
  }

  @Override
  long allocate(int byteSize) {
    requirements.size((byteSize + ALIGNMENT_BYTES - 1) & -ALIGNMENT_BYTES);
    int result =
        Vma.nvmaAllocateMemory(
            allocator,
            requirements.address(),
            createInfo.address(),
            handleAddress,
            allocationInfo.address());
    if (result != VK11.VK_SUCCESS
        || allocationInfo.deviceMemory() == 0
        || allocationInfo.offset() < 0) {
      throw new IllegalStateException("VMA has no room for " + byteSize + " bytes.");
    }
    return memGetLong(handleAddress);
  }

  @Override
  void free(long allocation) {
    Vma.nvmaFreeMemory(allocator, allocation);
  }

  @Override
  public long heldBytes() {
    try (VmaBudget.Buffer heaps = VmaBudget.calloc(VK11.VK_MAX_MEMORY_HEAPS)) {
      Vma.vmaGetHeapBudgets(allocator, heaps);
      return heaps.stream().mapToLong(heap -> heap.statistics().blockBytes()).sum();
    }
  }

  @Override
  public void close() {
    Vma.vmaDestroyAllocator(allocator);
    List.of(requirements, createInfo, allocationInfo).forEach(struct -> struct.free());
    nmemFree(handleAddress);
    device.close();
  }
}
