package dev.cistern.vulkan;

import dev.cistern.spi.Block;
import dev.cistern.spi.DeviceQueue;
import dev.cistern.spi.Fence;
import dev.cistern.spi.MemoryResource;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/// One memory type of one device, for the host or not.
///
/// The host does a transfer itself if it can touch the memory and was given none of the device's
/// queues. Otherwise the device does.
final class VulkanMemory implements MemoryResource {
  /// The resource that the current thread's next dedicated block is for. A pool passes only a size
  /// to its resource, and calls it on the thread that asked.
  static final ScopedValue<Driver.Target> DEDICATED_TO = ScopedValue.newInstance();

  /// @param isForTargets whether each block is dedicated to [#DEDICATED_TO], and has no buffer
  record Kind(
      MemoryType type, boolean isMappable, boolean isForTargets, @Nullable Wrapped wrapped) {
    @Override
    public String toString() {
      return "type "
          + type.index()
          + (isMappable ? "" : ", device only")
          + (isForTargets ? ", dedicated" : "");
    }
  }

  /// A `VkDeviceMemory` of the application's, which is the only block.
  record Wrapped(long memory, long byteSize) {}

  final VulkanDevice device;
  final MemoryType type;
  final Kind kind;
  private final Meter meter;
  private volatile @Nullable String lastExcuse;

  VulkanMemory(VulkanDevice device, Kind kind, Meter meter) {
    this.meter = meter;
    this.device = device;
    this.kind = kind;
    type = kind.type();
  }

  /// Returns an equal resource whose blocks `meter` counts.
  VulkanMemory meteredBy(Meter meter) {
    return new VulkanMemory(device, kind, meter);
  }

  @Override
  public @Nullable Block allocate(long byteSize, long byteAlignment) {
    if (byteSize > largestBlockBytes()) {
      lastExcuse = this + " has no block so large";
      return null;
    }
    long allocationBytes = footprintBytes(byteSize, byteAlignment);
    Driver.Target target = kind.isForTargets() ? DEDICATED_TO.get() : null;
    Wrapped wrapped = kind.wrapped();
    long memory =
        wrapped == null
            ? device.heaps.allocate(type, allocationBytes, target, why -> lastExcuse = why)
            : device.heaps.borrow(wrapped.memory(), why -> lastExcuse = why);
    if (memory == 0) {
      return null;
    }
    VulkanBlock block = null;
    try {
      boolean isSpanned = target == null && type.usageFlags() != 0;
      long buffer = isSpanned ? spanningBuffer(memory, byteSize) : 0;
      if (!isSpanned || buffer != 0) {
        block = new VulkanBlock(this, memory, allocationBytes, buffer, byteSize);
        meter.add(allocationBytes);
      }
      return block;
    } finally {
      if (block == null) {
        device.heaps.free(type, memory, allocationBytes);
      }
    }
  }

  @Override
  public void free(Block block) {
    if (!(block instanceof VulkanBlock own && own.source.equals(this))) {
      throw new IllegalArgumentException("Not a block of " + this + ": " + block);
    }
    own.retire();
    if (own.hasBuffer()) {
      device.driver.destroyBuffer(own.buffer());
    }
    device.heaps.free(type, own.memory, own.allocationBytes);
    own.source.meter.add(-own.allocationBytes);
  }

  @Override
  public boolean isHostAccessible() {
    return kind.isMappable();
  }

  @Override
  public boolean isDeviceAccessible() {
    return true;
  }

  @Override
  public boolean hasAddresses() {
    return false;
  }

  @Override
  public long defaultAlignment() {
    return type.byteAlignment();
  }

  @Override
  public long capacityBytes() {
    Wrapped wrapped = kind.wrapped();
    return wrapped == null ? device.heaps.byteSizeOf(type.heap()) : wrapped.byteSize();
  }

  @Override
  public long preferredBlockBytes() {
    return kind.wrapped() == null ? 0 : largestBlockBytes();
  }

  @Override
  public long largestBlockBytes() {
    long mostBytes =
        Math.min(capacityBytes(), device.driver.facts().limits().largestAllocationBytes());
    return kind.isForTargets() ? mostBytes : Math.max(0, type.largestBlockIn(mostBytes));
  }

  @Override
  public long footprintBytes(long byteSize, long byteAlignment) {
    return kind.isForTargets() ? byteSize : type.allocationBytes(byteSize);
  }

  @Override
  public String describeShortage() {
    String excuse = lastExcuse;
    return excuse != null ? excuse : MemoryResource.super.describeShortage();
  }

  @Override
  public long map(Block block, long offset, long byteSize) {
    return kind.isMappable()
        ? ((VulkanBlock) block).map(offset, byteSize)
        : MemoryResource.super.map(block, offset, byteSize);
  }

  @Override
  public void unmap(Block block, long offset, long byteSize) {
    ((VulkanBlock) block).unmap(offset, byteSize);
  }

  @Override
  public void fill(
      Block block, long offset, long byteSize, byte value, @Nullable DeviceQueue queue) {
    if (isForHost(block, queue)) {
      MemoryResource.super.fill(block, offset, byteSize, value, queue);
    } else {
      long buffer = ((VulkanBlock) block).buffer();
      writeOnDevice(
          block, offset, byteSize, queue, on -> on.staging.fill(buffer, offset, byteSize, value));
    }
  }

  @Override
  public boolean canCopy(Block source, Block target) {
    return isOfDevice(source) && isOfDevice(target);
  }

  @Override
  public void copy(
      Block source,
      long sourceOffset,
      Block target,
      long targetOffset,
      long byteSize,
      @Nullable DeviceQueue queue) {
    VulkanBlock from = (VulkanBlock) source;
    VulkanBlock to = (VulkanBlock) target;
    if (from.source.isForHost(from, queue) && isForHost(to, queue)) {
      MemoryResource.super.copy(source, sourceOffset, target, targetOffset, byteSize, queue);
    } else {
      Lane.Copy copy =
          new Lane.Copy(from.buffer(), sourceOffset, to.buffer(), targetOffset, byteSize);
      from.flush(sourceOffset, byteSize);
      writeOnDevice(to, targetOffset, byteSize, queue, on -> on.submit(List.of(copy)));
    }
  }

  @Override
  public void upload(
      MemorySegment source, Block target, long targetOffset, @Nullable DeviceQueue queue) {
    if (isForHost(target, queue)) {
      MemoryResource.super.upload(source, target, targetOffset, queue);
    } else {
      long buffer = ((VulkanBlock) target).buffer();
      writeOnDevice(
          target,
          targetOffset,
          source.byteSize(),
          queue,
          on -> on.staging.upload(source, buffer, targetOffset));
    }
  }

  @Override
  public void download(
      Block source, long sourceOffset, MemorySegment target, @Nullable DeviceQueue queue) {
    if (kind.isMappable()) {
      MemoryResource.super.download(source, sourceOffset, target, queue);
    } else {
      long buffer = ((VulkanBlock) source).buffer();
      device.transfer(queue, on -> on.staging.download(buffer, sourceOffset, target));
    }
  }

  @Override
  public String toString() {
    return device + " " + kind;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof VulkanMemory that
        && device.equals(that.device)
        && kind.equals(that.kind);
  }

  @Override
  public int hashCode() {
    return 31 * device.hashCode() + kind.hashCode();
  }

  /// Keeps open leases in step, as far as can be done without waiting for a queued transfer.
  private void writeOnDevice(
      Block block,
      long offset,
      long byteSize,
      @Nullable DeviceQueue queue,
      Function<VulkanQueue, Fence> work) {
    VulkanBlock target = (VulkanBlock) block;
    target.flush(offset, byteSize);
    device.transfer(queue, work);
    if (!device.owns(queue)) {
      target.invalidate(offset, byteSize);
    }
  }

  private boolean isForHost(Block block, @Nullable DeviceQueue queue) {
    return kind.isMappable() && !(device.owns(queue) && ((VulkanBlock) block).hasBuffer());
  }

  private boolean isOfDevice(Block block) {
    return block instanceof VulkanBlock own && own.source.device.equals(device) && own.hasBuffer();
  }

  /// Returns 0 if there is no room.
  private long spanningBuffer(long memory, long byteSize) {
    Driver driver = device.driver;
    long buffer = driver.createBuffer(type.bufferBytes(byteSize), type.usageFlags());
    if (buffer == 0) {
      lastExcuse = "the driver of " + device + " has no room for another VkBuffer";
      return 0;
    }
    try {
      Driver.Target target = Driver.Target.buffer(buffer);
      if (driver.needsOf(target).byteSize() > type.allocationBytes(byteSize)) {
        throw new IllegalStateException(
            "The driver of %s pads a buffer of %d bytes more than others."
                .formatted(device, byteSize));
      }
      driver.bind(target, memory, 0);
      return buffer;
    } catch (RuntimeException | Error fault) {
      driver.destroyBuffer(buffer);
      throw fault;
    }
  }
}
