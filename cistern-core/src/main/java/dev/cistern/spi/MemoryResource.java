package dev.cistern.spi;

import java.lang.foreign.MemorySegment;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/// Where a pool's bytes come from: one kind of memory, given out in opaque blocks.
///
/// Four methods are enough for memory that the host can touch. Memory that it cannot touch also
/// needs [#fill], [#copy], [#upload] and [#download].
///
/// Implementations are thread-safe, and must not call back into a pool that they serve. "No room"
/// is a result; an exception is for a fault, reaches the pool's caller, and must leave things as
/// they were. Two resources are equal when either can free the other's blocks. Refusals and leak
/// reports name a resource by its `toString()`.
///
/// A transfer that is given a queue may touch its blocks later, in that queue's order. Without one
/// it is done when the call returns. Either way, it does not touch a segment after the call
/// returns.
public interface MemoryResource {
  /// Returns a block of `byteSize` bytes, or null if there is no room.
  ///
  /// @param byteSize more than zero
  /// @param byteAlignment a power of two
  @Nullable Block allocate(long byteSize, long byteAlignment);

  /// Takes back a block from [#allocate].
  void free(Block block);

  /// Tells whether Java code can read and write this memory at its addresses.
  boolean isHostAccessible();

  /// Tells whether a device can read and write this memory.
  boolean isDeviceAccessible();

  /// Tells whether blocks have addresses. Without them, a buffer is only a block and an offset, and
  /// the host reaches it, if at all, through [#map].
  default boolean hasAddresses() {
    return true;
  }

  /// Returns the alignment that every buffer gets, a power of two: 64, or 256 for a device.
  default long defaultAlignment() {
    return isDeviceAccessible() ? 256 : 64;
  }

  /// Returns a size above which no request could ever be met.
  default long capacityBytes() {
    return Long.MAX_VALUE;
  }

  /// Returns the size of the largest block, if that is less than the capacity.
  default long largestBlockBytes() {
    return Long.MAX_VALUE;
  }

  /// Returns the words in which a refusal says why [#allocate] has no room, such as "heap 0 is over
  /// its budget".
  default String describeShortage() {
    return this + " has no more to give";
  }

  /// Returns what a block would really cost, rounding included. This is what a limit is charged.
  default long footprintBytes(long byteSize, long byteAlignment) {
    return byteSize;
  }

  /// Returns the size of block that a pool should ask for, or 0 to let the pool choose.
  default long preferredBlockBytes() {
    return 0;
  }

  /// Returns this memory's paging, if it has any. A pool prefers that to blocks.
  default Optional<VirtualMemory> virtualMemory() {
    return Optional.empty();
  }

  /// Returns an address at which the host can use a range until it calls [#unmap], and sees what a
  /// device has written. Any number of ranges may be mapped at once, and they may overlap. Only
  /// memory that is host-accessible but has no addresses needs this.
  default long map(Block block, long offset, long byteSize) {
    if (!isHostAccessible()) {
      throw new UnsupportedOperationException(
          "The host cannot touch " + this + ": override fill, copy, upload and download.");
    }
    if (!hasAddresses()) {
      throw new UnsupportedOperationException(this + " has no addresses: override map and unmap.");
    }
    return block.address() + offset;
  }

  /// Ends one [#map] of the same range, and makes what the host wrote there reach the device.
  default void unmap(Block block, long offset, long byteSize) {}

  /// Sets every byte of a range.
  default void fill(
      Block block, long offset, long byteSize, byte value, @Nullable DeviceQueue queue) {
    onHost(block, offset, byteSize, queue, bytes -> bytes.fill(value));
  }

  /// Tells whether [#copy] takes these blocks, although one is of a resource that is not equal to
  /// this one.
  default boolean canCopy(Block source, Block target) {
    return false;
  }

  /// Copies between two ranges of this resource, which do not overlap.
  default void copy(
      Block source,
      long sourceOffset,
      Block target,
      long targetOffset,
      long byteSize,
      @Nullable DeviceQueue queue) {
    onHost(
        source, sourceOffset, byteSize, queue, bytes -> upload(bytes, target, targetOffset, null));
  }

  /// Copies a whole segment, native or on the heap, into a block.
  default void upload(
      MemorySegment source, Block target, long targetOffset, @Nullable DeviceQueue queue) {
    onHost(target, targetOffset, source.byteSize(), queue, bytes -> bytes.copyFrom(source));
  }

  /// Fills a whole segment, native or on the heap, from a block.
  default void download(
      Block source, long sourceOffset, MemorySegment target, @Nullable DeviceQueue queue) {
    onHost(source, sourceOffset, target.byteSize(), queue, target::copyFrom);
  }

  /// The host keeps a queue's order by letting the queue finish first.
  private void onHost(
      Block block,
      long offset,
      long byteSize,
      @Nullable DeviceQueue queue,
      Consumer<MemorySegment> use) {
    if (queue != null) {
      queue.synchronize();
    }
    long address = map(block, offset, byteSize);
    try {
      use.accept(MemorySegment.ofAddress(address).reinterpret(byteSize));
    } finally {
      unmap(block, offset, byteSize);
    }
  }
}
