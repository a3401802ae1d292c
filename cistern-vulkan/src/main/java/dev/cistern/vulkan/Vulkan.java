package dev.cistern.vulkan;

import static org.lwjgl.vulkan.VK10.vkDestroyInstance;

import dev.cistern.MemoryBuffer;
import dev.cistern.internal.Bytes;
import java.util.List;
import java.util.stream.IntStream;
import org.lwjgl.vulkan.VkDevice;
import org.lwjgl.vulkan.VkInstance;
import org.lwjgl.vulkan.VkPhysicalDevice;

/// This machine's Vulkan devices, and the way from a buffer to Vulkan's handles.
///
/// ```java
/// try (VulkanDevice device = Vulkan.open(0);
///     VulkanAllocator allocator = VulkanAllocator.builder(device).limit(1L << 30).build();
///     MemoryBuffer buffer = allocator.allocate(1 << 20, Purpose.of(Visibility.DEVICE_ONLY))) {
///   VulkanRange range = Vulkan.rangeOf(buffer); // for a VkDescriptorBufferInfo
/// }
/// ```
public final class Vulkan {
  private Vulkan() {}

  /// Lists the devices, at least one, and opens none.
  ///
  /// @throws VulkanException if there is no loader or no device; it says what to install
  public static List<VulkanDeviceInfo> devices() {
    VkInstance instance = Loader.newInstance();
    try {
      List<VkPhysicalDevice> all = Loader.devicesOf(instance);
      return IntStream.range(0, all.size())
          .mapToObj(ordinal -> PhysicalDevices.infoOf(all.get(ordinal), ordinal))
          .toList();
    } finally {
      vkDestroyInstance(instance, null);
    }
  }

  /// Makes a new `VkDevice` for compute work, which closing the result destroys. It has one queue,
  /// and timeline semaphores and device addresses if it has Vulkan 1.2 and offers them.
  ///
  /// @throws IllegalArgumentException if `ordinal` is negative
  /// @throws VulkanException if there is no loader, or no such device with Vulkan 1.1
  public static VulkanDevice open(int ordinal) {
    Bytes.requireNonNegative(ordinal, "The number of the device");
    VkInstance instance = Loader.newInstance();
    return Loader.open(instance, ordinal, () -> vkDestroyInstance(instance, null));
  }

  /// Starts to describe a `VkDevice` that the application has made, and will destroy.
  ///
  /// @throws IllegalArgumentException if it was not made for Vulkan 1.1 or later
  public static VulkanDevice.Builder borrow(VkDevice device) {
    if (!device.getCapabilities().Vulkan11) {
      throw new IllegalArgumentException(
          "Cistern needs Vulkan 1.1: ask for it in the instance's VkApplicationInfo.apiVersion.");
    }
    return new VulkanDevice.Builder(device);
  }

  /// Returns where a buffer, or a slice of one, is. That holds until its last reference closes.
  ///
  /// @throws IllegalArgumentException if it is not Vulkan's memory
  /// @throws IllegalStateException if it is closed
  /// @throws UnsupportedOperationException if it was allocated empty, and so is nowhere
  public static VulkanRange rangeOf(MemoryBuffer buffer) {
    if (buffer.block() instanceof VulkanBlock block) {
      return new VulkanRange(block, buffer.offset(), buffer.byteSize());
    }
    throw new IllegalArgumentException("This buffer is in " + buffer.resource() + ", not Vulkan.");
  }
}
