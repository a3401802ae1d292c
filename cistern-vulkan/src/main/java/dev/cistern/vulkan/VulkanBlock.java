package dev.cistern.vulkan;

import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
import static org.lwjgl.vulkan.VK12.VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;

import dev.cistern.internal.BlockOwner;
import dev.cistern.internal.Bytes;
import dev.cistern.spi.Block;

/// One `VkDeviceMemory`, and the `VkBuffer` that spans it. Thread-safe.
///
/// Vulkan allows only one mapping of an allocation at a time. So the whole block is mapped when the
/// host first asks for any part, and stays mapped until the block is freed.
///
/// Memory that is not coherent is flushed and invalidated in atoms of `nonCoherentAtomSize`.
final class VulkanBlock implements Block, BlockOwner.Tracked {
  final VulkanMemory source;
  final long memory;
  final long allocationBytes;

  private final Driver driver;
  private final long buffer;
  private final long byteSize;
  private final boolean isCoherent;
  private final BlockOwner owner = new BlockOwner();
  private final MappedRanges mapped = new MappedRanges();
  private long hostAddress;
  private long deviceAddress;
  private boolean isFreed;

  /// `buffer` is 0 if the memory is dedicated to the application's buffer or image, or if its type
  /// allows only images.
  VulkanBlock(VulkanMemory source, long memory, long allocationBytes, long buffer, long byteSize) {
    this.source = source;
    this.memory = memory;
    this.allocationBytes = allocationBytes;
    this.buffer = buffer;
    this.byteSize = byteSize;
    driver = source.device.driver;
    isCoherent = source.type.has(VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
  }

  @Override
  public BlockOwner owner() {
    return owner;
  }

  @Override
  public long byteSize() {
    return byteSize;
  }

  boolean hasBuffer() {
    return buffer != 0;
  }

  long buffer() {
    if (buffer == 0) {
      throw new UnsupportedOperationException(
          "Cistern has no VkBuffer on this memory: use the buffer or image that was bound to it.");
    }
    return buffer;
  }

  synchronized long deviceAddress() {
    requireLive();
    if ((source.type.usageFlags() & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT) == 0) {
      throw new UnsupportedOperationException(
          "There are no device addresses in %s: enable bufferDeviceAddress, and say so with deviceAddresses()."
              .formatted(source));
    }
    deviceAddress = deviceAddress != 0 ? deviceAddress : driver.deviceAddressOf(buffer());
    return deviceAddress;
  }

  /// Returns the host address of a range. Atoms that another open mapping covers are not
  /// invalidated, since that would lose the writes made through that mapping.
  synchronized long map(long offset, long byteSize) {
    requireLive();
    hostAddress = hostAddress != 0 ? hostAddress : driver.map(memory);
    if (!isCoherent) {
      long start = atomStart(offset);
      long end = atomEnd(offset + byteSize);
      mapped.forEachGap(start, end, (from, to) -> driver.invalidate(memory, from, to - from));
      mapped.add(start, end);
    }
    return hostAddress + offset;
  }

  void unmap(long offset, long byteSize) {
    if (!isCoherent) {
      synchronized (this) {
        try {
          flush(offset, byteSize);
        } finally {
          mapped.remove(atomStart(offset), atomEnd(offset + byteSize));
        }
      }
    }
  }

  synchronized void flush(long offset, long byteSize) {
    if (needsCacheMaintenance(byteSize)) {
      driver.flush(memory, atomStart(offset), atomEnd(offset + byteSize) - atomStart(offset));
    }
  }

  synchronized void invalidate(long offset, long byteSize) {
    if (needsCacheMaintenance(byteSize)) {
      driver.invalidate(memory, atomStart(offset), atomEnd(offset + byteSize) - atomStart(offset));
    }
  }

  synchronized void unmapAndMarkFreed() {
    requireLive();
    isFreed = true;
    if (hostAddress != 0) {
      driver.unmap(memory);
    }
  }

  @Override
  public String toString() {
    return "VkDeviceMemory 0x%x of %s".formatted(memory, source);
  }

  private boolean needsCacheMaintenance(long byteSize) {
    requireLive();
    return !isCoherent && !mapped.isEmpty() && byteSize > 0;
  }

  private void requireLive() {
    if (isFreed) {
      throw new IllegalStateException("The " + this + " has been freed.");
    }
  }

  private long atomStart(long offset) {
    return offset & -driver.properties().limits().atomBytes();
  }

  private long atomEnd(long end) {
    return Math.min(allocationBytes, Bytes.alignUp(end, driver.properties().limits().atomBytes()));
  }
}
