package dev.cistern.pool.engine;

import dev.cistern.Request;
import dev.cistern.internal.Bytes;
import dev.cistern.pool.buffer.PooledBuffer;
import dev.cistern.pool.reclaim.Effort;
import dev.cistern.spi.Block;
import dev.cistern.spi.DeviceQueue;
import dev.cistern.spi.MemoryResource;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/// A pool as the resource of another: each block is one of its buffers.
public final class PoolResource implements MemoryResource {
  private static final String OWNER = "stacked pools";

  /// A byte of a block of a resource.
  public record Spot(MemoryResource resource, Block block, long offset) {}

  private record Part(PooledBuffer buffer) implements Block {
    @Override
    public long byteSize() {
      return buffer.byteSize();
    }

    @Override
    public long address() {
      return buffer.position;
    }
  }

  public final Pool pool;
  private final MemoryResource below;

  public PoolResource(Pool pool) {
    this.pool = pool;
    below = pool.upstream.resource;
  }

  /// Returns the block of the lowest pool's resource that a block lies in.
  public static Block bottomOf(Block block) {
    return block instanceof Part part ? bottomOf(part.buffer().poolBlock()) : block;
  }

  /// Tells whether a block is a buffer of a lower pool, and so starts at that buffer's position.
  public static boolean isPart(Block block) {
    return block instanceof Part;
  }

  /// Follows a spot down through any stacked pools, to the resource that really has it.
  public static Spot bottomOf(MemoryResource resource, Block block, long offset) {
    if (resource instanceof PoolResource stacked) {
      if (!isPart(block)) {
        return bottomOf(stacked.below, block, offset);
      }
      PooledBuffer buffer = stacked.bufferOf(block);
      Block lower = buffer.poolBlock();
      long start = buffer.position - stacked.pool.upstream.startOf(lower);
      return bottomOf(stacked.below, lower, start + offset);
    }
    return new Spot(resource, block, offset);
  }

  @Override
  public @Nullable Block allocate(long byteSize, long byteAlignment) {
    Request request = Request.of(byteSize).aligned(byteAlignment).ownedBy(OWNER);
    Part part = new Part(pool.root().newBuffer(byteSize));
    // The upper pool may be serving a request that must not wait.
    if (pool.root().admit(part.buffer(), request, Effort.OTHER_POOLS) != null) {
      return null;
    }
    pool.tracker.pinned(part.buffer(), byteAlignment);
    return part;
  }

  @Override
  public void free(Block block) {
    PooledBuffer buffer = bufferOf(block);
    // If the close fails, this pool has the buffer all the same, and the caller's retry is idle.
    if (buffer.isOpen()) {
      buffer.close();
    }
  }

  @Override
  public boolean isHostAccessible() {
    return below.isHostAccessible();
  }

  @Override
  public boolean isDeviceAccessible() {
    return below.isDeviceAccessible();
  }

  @Override
  public boolean hasAddresses() {
    return below.hasAddresses();
  }

  @Override
  public long defaultAlignment() {
    return below.defaultAlignment();
  }

  @Override
  public long capacityBytes() {
    return pool.upstream.ceilingBytes();
  }

  @Override
  public long largestBlockBytes() {
    return pool.upstream.blockRules.maxBytes();
  }

  @Override
  public long map(Block block, long offset, long byteSize) {
    Spot at = bottomOf(this, block, offset);
    return at.resource.map(at.block, at.offset, byteSize);
  }

  @Override
  public void unmap(Block block, long offset, long byteSize) {
    Spot at = bottomOf(this, block, offset);
    at.resource.unmap(at.block, at.offset, byteSize);
  }

  @Override
  public long footprintBytes(long byteSize, long byteAlignment) {
    return Bytes.alignUp(byteSize, defaultAlignment());
  }

  @Override
  public void fill(
      Block block, long offset, long byteSize, byte value, @Nullable DeviceQueue queue) {
    Spot to = bottomOf(this, block, offset);
    to.resource.fill(to.block, to.offset, byteSize, value, queue);
  }

  @Override
  public void copy(
      Block source,
      long sourceOffset,
      Block target,
      long targetOffset,
      long byteSize,
      @Nullable DeviceQueue queue) {
    Spot from = bottomOf(this, source, sourceOffset);
    Spot to = bottomOf(this, target, targetOffset);
    to.resource.copy(from.block, from.offset, to.block, to.offset, byteSize, queue);
  }

  @Override
  public void upload(
      MemorySegment source, Block target, long targetOffset, @Nullable DeviceQueue queue) {
    Spot to = bottomOf(this, target, targetOffset);
    to.resource.upload(source, to.block, to.offset, queue);
  }

  @Override
  public void download(
      Block source, long sourceOffset, MemorySegment target, @Nullable DeviceQueue queue) {
    Spot from = bottomOf(this, source, sourceOffset);
    from.resource.download(from.block, from.offset, target, queue);
  }

  @Override
  public String toString() {
    return "the pool " + pool.upstream.limit.name();
  }

  private PooledBuffer bufferOf(Block block) {
    if (block instanceof Part part && part.buffer().pool().equals(pool)) {
      return part.buffer();
    }
    throw new IllegalArgumentException("Not a block of " + this + ": " + block);
  }
}
