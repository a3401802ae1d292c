package dev.cistern.vulkan;

import static org.lwjgl.vulkan.VK10.VK_ERROR_DEVICE_LOST;
import static org.lwjgl.vulkan.VK10.VK_ERROR_INCOMPATIBLE_DRIVER;
import static org.lwjgl.vulkan.VK10.VK_ERROR_INITIALIZATION_FAILED;
import static org.lwjgl.vulkan.VK10.VK_ERROR_MEMORY_MAP_FAILED;
import static org.lwjgl.vulkan.VK10.VK_ERROR_OUT_OF_DEVICE_MEMORY;
import static org.lwjgl.vulkan.VK10.VK_ERROR_OUT_OF_HOST_MEMORY;

/// Vulkan is not there, or a call to it failed. The message says what to do about it.
///
/// A heap that is merely full is no such fault: a pool then throws `MemoryExhaustedException`.
public final class VulkanException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final String call;
  private final int errorCode;

  VulkanException(String call, int errorCode, String message) {
    super(message);
    this.call = call;
    this.errorCode = errorCode;
  }

  /// Throws if a `VkResult` is an error, and otherwise returns it.
  static int check(int result, String call) {
    if (result < 0) {
      throw of(result, call);
    }
    return result;
  }

  static VulkanException of(int result, String call) {
    String remedy =
        switch (result) {
          case VK_ERROR_OUT_OF_HOST_MEMORY -> "Free some of the host's memory";
          case VK_ERROR_OUT_OF_DEVICE_MEMORY -> "Lower the limit, to leave the driver some room";
          case VK_ERROR_INITIALIZATION_FAILED -> "See whether vulkaninfo works";
          case VK_ERROR_DEVICE_LOST ->
              "Close the buffers, the pools and the device, and open it again";
          case VK_ERROR_MEMORY_MAP_FAILED -> "The process is out of addresses: trim the pools";
          case VK_ERROR_INCOMPATIBLE_DRIVER -> "Update the driver";
          default -> "Run with the validation layers to see why";
        };
    return new VulkanException(
        call, result, "%s failed with %s. %s.".formatted(call, nameOf(result), remedy));
  }

  private static String nameOf(int result) {
    return switch (result) {
      case VK_ERROR_OUT_OF_HOST_MEMORY -> "VK_ERROR_OUT_OF_HOST_MEMORY";
      case VK_ERROR_OUT_OF_DEVICE_MEMORY -> "VK_ERROR_OUT_OF_DEVICE_MEMORY";
      case VK_ERROR_INITIALIZATION_FAILED -> "VK_ERROR_INITIALIZATION_FAILED";
      case VK_ERROR_DEVICE_LOST -> "VK_ERROR_DEVICE_LOST";
      case VK_ERROR_MEMORY_MAP_FAILED -> "VK_ERROR_MEMORY_MAP_FAILED";
      case VK_ERROR_INCOMPATIBLE_DRIVER -> "VK_ERROR_INCOMPATIBLE_DRIVER";
      default -> "VkResult " + result;
    };
  }

  /// Returns Vulkan's function, such as `vkQueueSubmit`.
  public String call() {
    return call;
  }

  /// Returns the `VkResult`.
  public int errorCode() {
    return errorCode;
  }

  /// Returns the `VkResult`'s name, such as `VK_ERROR_DEVICE_LOST`, or its number if it is rare.
  public String errorName() {
    return nameOf(errorCode);
  }

  boolean isDeviceLost() {
    return errorCode == VK_ERROR_DEVICE_LOST;
  }
}
