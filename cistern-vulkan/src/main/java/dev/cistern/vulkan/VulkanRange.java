package dev.cistern.vulkan;

/// Where a buffer is, in Vulkan's terms. [#buffer()], [#offset()] and [#byteSize()] are the three
/// fields of a `VkDescriptorBufferInfo`. A range does not keep its buffer alive.
public final class VulkanRange {
  private final VulkanBlock block;
  private final long offset;
  private final long byteSize;

  VulkanRange(VulkanBlock block, long offset, long byteSize) {
    this.block = block;
    this.offset = offset;
    this.byteSize = byteSize;
  }

  /// Returns the `VkDeviceMemory`. Do not map or free it.
  public long memory() {
    return block.memory;
  }

  /// Returns the `VkBuffer` that spans the memory. The other buffers in the block share it.
  ///
  /// @throws UnsupportedOperationException if there is none, as may be for memory that was bound to
  ///   a buffer or an image of the application's
  public long buffer() {
    return block.buffer();
  }

  /// Returns the offset, which is the same in the memory and in the `VkBuffer`. The offset of a
  /// whole allocation suits any descriptor. A slice's offset does if the slice starts at a multiple
  /// of the device's alignment for that descriptor, such as `minStorageBufferOffsetAlignment`,
  /// which is never above 256.
  public long offset() {
    return offset;
  }

  /// Returns the size.
  public long byteSize() {
    return byteSize;
  }

  /// Returns the `VkDeviceAddress` of the first byte.
  ///
  /// @throws UnsupportedOperationException if the device or this type of memory has no addresses,
  ///   or there is no [#buffer()]
  public long deviceAddress() {
    return block.deviceAddress() + offset;
  }

  /// Returns the index of the memory type.
  public int memoryType() {
    return block.source.type.index();
  }

  /// Returns that type's `VkMemoryPropertyFlags`.
  public int propertyFlags() {
    return block.source.type.flags();
  }

  /// Makes what the host has written reach the device, as the close of a lease does. This is for a
  /// lease that stays open while the device works. The buffer must be open.
  public void flush() {
    block.flush(offset, byteSize);
  }

  /// Lets an open lease see what the device has written, as a new one would. What the host wrote
  /// since the last flush is lost, here and up to the next multiples of `nonCoherentAtomSize`. The
  /// buffer must be open.
  public void invalidate() {
    block.invalidate(offset, byteSize);
  }

  @Override
  public String toString() {
    return "%d bytes at %d in %s".formatted(byteSize, offset, block);
  }
}
