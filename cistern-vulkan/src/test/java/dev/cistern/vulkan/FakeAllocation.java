package dev.cistern.vulkan;

import static dev.cistern.vulkan.FakeGpu.ATOM_BYTES;
import static dev.cistern.vulkan.FakeGpu.require;

import dev.cistern.host.Host;
import dev.cistern.spi.Block;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/**
 * A VkDeviceMemory of the {@link FakeGpu}, which costs nothing until it is used. If it is not
 * coherent, the host has a copy of its own, and only a flush or an invalidation moves bytes.
 */
final class FakeAllocation {
  final int type;
  final long byteSize;
  final Driver.BindTarget dedicatedTo;

  private final boolean isCoherent;
  private final List<Block> blocks = new ArrayList<>();
  private MemorySegment onDevice;
  private MemorySegment onHost;

  /** The host's copy as it was when last flushed or invalidated. */
  private MemorySegment clean;

  FakeAllocation(int type, long byteSize, boolean isCoherent, Driver.BindTarget dedicatedTo) {
    this.type = type;
    this.byteSize = byteSize;
    this.isCoherent = isCoherent;
    this.dedicatedTo = dedicatedTo;
  }

  synchronized MemorySegment onDevice() {
    onDevice = onDevice != null ? onDevice : newBytes();
    return onDevice;
  }

  synchronized long map() {
    require(onHost == null, "a second vkMapMemory");
    onHost = isCoherent ? onDevice() : newBytes();
    clean = isCoherent ? null : newBytes().copyFrom(onHost);
    return onHost.address();
  }

  synchronized void unmap() {
    require(onHost != null, "a vkUnmapMemory of what is not mapped");
    onHost = null;
    clean = null;
  }

  synchronized void flush(long offset, long size) {
    requireAtoms(offset, size);
    for (long at = offset; at < offset + size; at += ATOM_BYTES) {
      long atomBytes = Math.min(ATOM_BYTES, byteSize - at);
      if (isDirty(at, atomBytes)) {
        MemorySegment.copy(onHost, at, clean, at, atomBytes);
        MemorySegment.copy(clean, at, onDevice(), at, atomBytes);
      }
    }
  }

  synchronized void invalidate(long offset, long size) {
    requireAtoms(offset, size);
    require(!isDirty(offset, size), "an invalidation of bytes that the host had not flushed");
    MemorySegment.copy(onDevice(), offset, clean, offset, size);
    MemorySegment.copy(clean, offset, onHost, offset, size);
  }

  synchronized boolean hasUnflushedWrites() {
    return clean != null && isDirty(0, byteSize);
  }

  synchronized void free() {
    blocks.forEach(Host.memory()::free);
    onDevice = MemorySegment.NULL;
  }

  private boolean isDirty(long offset, long size) {
    return MemorySegment.mismatch(onHost, offset, offset + size, clean, offset, offset + size) >= 0;
  }

  private void requireAtoms(long offset, long size) {
    require(clean != null, "upkeep of memory that is coherent or not mapped");
    require(size > 0 && offset + size <= byteSize, "a range outside the memory");
    require(offset % ATOM_BYTES == 0, "a range that starts within an atom");
    require(
        size % ATOM_BYTES == 0 || offset + size == byteSize, "a range that ends within an atom");
  }

  private MemorySegment newBytes() {
    blocks.add(Host.memory().allocate(byteSize, 64));
    return MemorySegment.ofAddress(blocks.getLast().address()).reinterpret(byteSize);
  }
}
