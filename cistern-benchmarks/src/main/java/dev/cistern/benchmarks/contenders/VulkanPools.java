package dev.cistern.benchmarks.contenders;

import dev.cistern.MemoryBuffer;
import dev.cistern.vulkan.Purpose;
import dev.cistern.vulkan.Visibility;
import dev.cistern.vulkan.Vulkan;
import dev.cistern.vulkan.VulkanAllocator;
import dev.cistern.vulkan.VulkanDevice;
import dev.cistern.vulkan.VulkanRange;

/// A `VulkanAllocator` with its defaults.
final class VulkanPools extends HandleContender<MemoryBuffer> implements VulkanContender {
  private static final Purpose STORAGE = Purpose.of(Visibility.DEVICE_ONLY);

  /// Outside the allocator's figures, but `VkDeviceMemory` all the same.
  private static final long STAGING_BYTES_PER_QUEUE = 4L << 20;

  private final VulkanDevice device = Vulkan.open(0);
  private final VulkanAllocator allocator = VulkanAllocator.builder(device).build();

  @Override
  MemoryBuffer allocate(int byteSize) {
    MemoryBuffer buffer = allocator.allocate(byteSize, STORAGE);
    VulkanRange range = Vulkan.rangeOf(buffer);
    if (range.memory() == 0 || range.offset() < 0) {
      throw new IllegalStateException("A buffer is nowhere.");
    }
    return buffer;
  }

  @Override
  void free(MemoryBuffer buffer) {
    buffer.close();
  }

  @Override
  public long heldBytes() {
    return allocator.stats().heldBytes() + STAGING_BYTES_PER_QUEUE * device.queues().size();
  }

  @Override
  public void close() {
    try (device) {
      allocator.close();
    }
  }
}
