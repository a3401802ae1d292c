package dev.cistern.benchmarks.contenders;

/// A contender on Vulkan's device 0. Each allocation is of device-local memory, and ends with its
/// `VkDeviceMemory` and its offset in hand. Nothing is written.
public interface VulkanContender extends Contender {
  /// Returns all the `VkDeviceMemory` that it holds now.
  long heldBytes();
}
