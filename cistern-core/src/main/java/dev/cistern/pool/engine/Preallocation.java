package dev.cistern.pool.engine;

import dev.cistern.internal.Bytes;
import dev.cistern.internal.Cleanup;
import dev.cistern.placement.SharedSlabWords;
import dev.cistern.placement.SlabGeometry;
import dev.cistern.pool.backing.BlockRules;
import dev.cistern.pool.backing.BlockSizes;
import dev.cistern.pool.backing.Upstream;
import dev.cistern.pool.diagnostics.RefusalReport;
import dev.cistern.pool.layout.LayoutFactory;
import dev.cistern.pool.layout.SlabLayout;
import dev.cistern.pool.layout.SlabState;
import dev.cistern.pool.reclaim.Refusal;
import dev.cistern.pool.reclaim.Requester;
import dev.cistern.pool.reclaim.WaitPolicy;
import dev.cistern.spi.Block;
import dev.cistern.spi.MemoryResource;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongUnaryOperator;
import org.jspecify.annotations.Nullable;

/// Takes and touches a pool's whole limit, in as few blocks as its strategy allows.
final class Preallocation {
  /// No system has smaller pages.
  private static final long MIN_PAGE_BYTES = 4096;

  private static final VarHandle BYTE = ValueLayout.JAVA_BYTE.varHandle();
  private final Upstream upstream;
  private final List<Upstream.Grant> blocks = new ArrayList<>();

  private Preallocation(Upstream upstream) {
    this.upstream = upstream;
  }

  /// Leaves the backend fixed with its blocks, or throws and holds nothing. Returns the slabs'
  /// state, if there is memory to share it in.
  static @Nullable SlabState take(
      Upstream upstream, LayoutFactory factory, @Nullable MemoryResource stateMemory) {
    SlabGeometry shape = factory.shapeOn(upstream);
    if (stateMemory != null && (shape == null || !upstream.hasAddresses)) {
      throw new IllegalStateException(
          "shareSlabs() needs Strategy.slabs, on a resource that has addresses.");
    }
    if (stateMemory != null && !upstream.isHostAccessible && !stateMemory.isDeviceAccessible()) {
      throw new IllegalStateException(
          "The device that uses %s cannot reach a state in %s: use managed memory."
              .formatted(upstream.resource, stateMemory));
    }
    if (factory.equals(LayoutFactory.PASS_THROUGH)) {
      throw new IllegalStateException("passThrough() keeps no memory, so it cannot preallocate.");
    }
    if (shape == null && upstream.limit.limitBytes() == Long.MAX_VALUE) {
      throw new IllegalStateException("preallocate() takes the pool's whole limit: set a limit.");
    }
    Preallocation preallocation = new Preallocation(upstream);
    try {
      upstream.limit.join(null);
      if (shape == null) {
        preallocation.takeBlocks();
      } else {
        if (stateMemory != null) {
          preallocation.takeState(shape, stateMemory);
        }
        preallocation.takeSuperblocks(shape);
      }
    } catch (RuntimeException | Error fault) {
      Cleanup.forEach(preallocation.blocks, upstream::free);
      upstream.limit.leave();
      throw fault;
    }
    SlabState state =
        stateMemory == null ? null : new SlabState(upstream, preallocation.blocks.removeFirst());
    upstream.markPreallocated(List.copyOf(preallocation.blocks));
    return state;
  }

  private void takeState(SlabGeometry shape, MemoryResource memory) {
    takeFrom(memory, SharedSlabWords.byteSize(shape, SlabLayout.LANES), SlabState.ALIGNMENT_BYTES);
  }

  private void takeBlocks() {
    BlockSizes sizes = new BlockSizes(upstream);
    BlockRules rules = upstream.blockRules;
    long blockBytes;
    do {
      blockBytes = largestThatFits(sizes::roundDown, upstream.defaultAlignment);
      if (blockBytes >= rules.minBlockFor(1)) {
        takeBlock(blockBytes, upstream.defaultAlignment);
      }
    } while (blockBytes > 0 && blockBytes == rules.maxBytes() && blocks.size() < rules.maxBlocks());
  }

  /// Superblocks lie side by side in one block, so that a block's address follows from its number.
  private void takeSuperblocks(SlabGeometry shape) {
    long alignment = SlabLayout.superblockAlignment(upstream, shape);
    long blockBytes =
        largestThatFits(
            bytes -> Math.min(bytes, shape.capacityBytes()) & -shape.superblockBytes(), alignment);
    // With room for none, asking for one gives a refusal that says what limit would do.
    takeBlock(Math.max(blockBytes, shape.superblockBytes()), alignment);
  }

  /// Bisects, because only the resource knows what a block of a given size costs.
  private long largestThatFits(LongUnaryOperator roundDown, long byteAlignment) {
    long roomBytes = upstream.limit.limitBytes() - upstream.heldBytes();
    long fits = 0;
    long tooLarge = Math.min(roomBytes, Bytes.LARGEST_REQUEST) + 1;
    while (tooLarge - fits > 1) {
      long middle = (fits + tooLarge) / 2;
      if (upstream.footprintBytes(middle, byteAlignment) <= roomBytes) {
        fits = middle;
      } else {
        tooLarge = middle;
      }
    }
    return roundDown.applyAsLong(fits);
  }

  private void takeBlock(long byteSize, long byteAlignment) {
    takeFrom(upstream.resource, byteSize, byteAlignment);
    if (upstream.isHostAccessible) {
      touch(blocks.getLast().block(), byteSize);
    }
  }

  /// Makes every page resident and leaves its contents as they are, since wrapped memory may hold
  /// its owner's data. Only a write does that: a read may be served by the kernel's shared page of
  /// zeroes. Memory that only a device can touch is resident from its allocation.
  private void touch(Block block, long byteSize) {
    long address = upstream.resource.map(block, 0, byteSize);
    try {
      MemorySegment bytes = MemorySegment.ofAddress(address).reinterpret(byteSize);
      for (long offset = 0; offset < byteSize; offset += MIN_PAGE_BYTES) {
        rewrite(bytes, offset);
      }
      rewrite(bytes, byteSize - 1);
    } finally {
      upstream.resource.unmap(block, 0, byteSize);
    }
  }

  /// The volatile accesses keep the compiler from removing a write of the value just read.
  private static void rewrite(MemorySegment bytes, long offset) {
    BYTE.setVolatile(bytes, offset, (byte) BYTE.getVolatile(bytes, offset));
  }

  private void takeFrom(MemoryResource source, long byteSize, long byteAlignment) {
    Requester requester = Requester.ofLimit(upstream.limit);
    long footprintBytes = Upstream.footprintBytes(source, byteSize, byteAlignment);
    Refusal refusal =
        requester.refusalOf(byteSize, upstream.hopelessFor(upstream.heldBytes() + footprintBytes));
    if (refusal == null) {
      refusal =
          new LimitDemand(
                  requester,
                  byteSize,
                  () -> upstream.allocate(source, byteSize, byteAlignment, blocks::add))
              .resolve(WaitPolicy.PREALLOCATION);
    }
    if (refusal != null) {
      throw RefusalReport.ofPreallocation(refusal, upstream.heldBytes() + byteSize);
    }
  }
}
