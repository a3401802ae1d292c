package dev.cistern.vulkan;

import org.lwjgl.vulkan.VK10;

/// A device that [Vulkan#open(int)] can be asked for.
public final class VulkanDeviceInfo {
  private final int ordinal;
  private final String name;
  private final long deviceLocalBytes;
  final int version;

  VulkanDeviceInfo(int ordinal, String name, int version, long deviceLocalBytes) {
    this.ordinal = ordinal;
    this.name = name;
    this.version = version;
    this.deviceLocalBytes = deviceLocalBytes;
  }

  /// Returns the device's place in the loader's list.
  public int ordinal() {
    return ordinal;
  }

  /// Returns the product's name.
  public String name() {
    return name;
  }

  /// Returns the newest version of Vulkan that it supports, such as `1.3`.
  public String apiVersion() {
    return VK10.VK_API_VERSION_MAJOR(version) + "." + VK10.VK_API_VERSION_MINOR(version);
  }

  /// Returns the size of its device-local heaps together.
  public long deviceLocalBytes() {
    return deviceLocalBytes;
  }

  /// Returns `vulkan:` and the ordinal.
  @Override
  public String toString() {
    return "vulkan:" + ordinal;
  }
}
