package dev.cistern.pool.engine;

import dev.cistern.placement.SharedSlabWords;
import dev.cistern.placement.SlabGeometry;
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
  private final Backend backend;
  private final List<Backend.Grant> blocks = new ArrayList<>();

  private Preallocation(Backend backend) {
    this.backend = backend;
  }

  /// Leaves the backend fixed with its blocks, or throws and holds nothing. Returns the slabs'
  /// state, if there is memory to share it in.
  static @Nullable SlabState take(
      Backend backend, Scheme scheme, @Nullable MemoryResource stateMemory) {
    SlabGeometry shape = scheme.shapeOn(backend);
    if (stateMemory != null && (shape == null || !backend.hasAddresses)) {
      throw new IllegalStateException(
          "shareSlabs() needs Strategy.slabs, on a resource that has addresses.");
    }
    if (stateMemory != null && !backend.isHostAccessible && !stateMemory.isDeviceAccessible()) {
      throw new IllegalStateException(
          "The device that uses %s cannot reach a state in %s: use managed memory."
              .formatted(backend.resource, stateMemory));
    }
    if (scheme.equals(Scheme.PASS_THROUGH)) {
      throw new IllegalStateException("passThrough() keeps no memory, so it cannot preallocate.");
    }
    if (shape == null && backend.ledger.limitBytes() == Long.MAX_VALUE) {
      throw new IllegalStateException("preallocate() takes the pool's whole limit: set a limit.");
    }
    Preallocation preallocation = new Preallocation(backend);
    try {
      if (shape == null) {
        preallocation.takeBlocks();
      } else {
        if (stateMemory != null) {
          preallocation.takeState(shape, stateMemory);
        }
        preallocation.takeSuperblocks(shape);
      }
    } catch (RuntimeException | Error fault) {
      Each.despiteFaults(preallocation.blocks, backend::free);
      throw fault;
    }
    SlabState state =
        stateMemory == null ? null : new SlabState(backend, preallocation.blocks.removeFirst());
    backend.fix(List.copyOf(preallocation.blocks));
    return state;
  }

  private void takeState(SlabGeometry shape, MemoryResource memory) {
    takeFrom(memory, SharedSlabWords.byteSize(shape, SlabLayout.LANES), SlabState.ALIGNMENT_BYTES);
  }

  private void takeBlocks() {
    BlockSizes sizes = new BlockSizes(backend);
    BlockRules rules = backend.blockRules;
    long blockBytes;
    do {
      blockBytes = largestThatFits(sizes::roundDown, backend.defaultAlignment);
      if (blockBytes >= rules.leastBlockFor(1)) {
        takeBlock(blockBytes, backend.defaultAlignment);
      }
    } while (blockBytes > 0
        && blockBytes == rules.mostBytes()
        && blocks.size() < rules.mostBlocks());
  }

  /// Superblocks lie side by side in one block, so that a block's address follows from its number.
  private void takeSuperblocks(SlabGeometry shape) {
    long alignment = SlabLayout.superblockAlignment(backend, shape);
    long blockBytes =
        largestThatFits(
            bytes -> Math.min(bytes, shape.capacityBytes()) & -shape.superblockBytes(), alignment);
    // With room for none, asking for one gives a refusal that says what limit would do.
    takeBlock(Math.max(blockBytes, shape.superblockBytes()), alignment);
  }

  /// Bisects, because only the resource knows what a block of a given size costs.
  private long largestThatFits(LongUnaryOperator roundDown, long byteAlignment) {
    long roomBytes = backend.ledger.limitBytes() - backend.heldBytes();
    long fits = 0;
    long tooLarge = Math.min(roomBytes, Backend.LARGEST_REQUEST_BYTES) + 1;
    while (tooLarge - fits > 1) {
      long middle = (fits + tooLarge) / 2;
      if (backend.footprintBytes(middle, byteAlignment) <= roomBytes) {
        fits = middle;
      } else {
        tooLarge = middle;
      }
    }
    return roundDown.applyAsLong(fits);
  }

  private void takeBlock(long byteSize, long byteAlignment) {
    takeFrom(backend.resource, byteSize, byteAlignment);
    if (backend.isHostAccessible) {
      touch(blocks.getLast().block(), byteSize);
    }
  }

  /// Makes every page resident and leaves its contents as they are, since wrapped memory may hold
  /// its owner's data. Only a write does that: a read may be served by the kernel's shared page of
  /// zeroes. Memory that only a device can touch is resident from its allocation.
  private void touch(Block block, long byteSize) {
    long address = backend.resource.map(block, 0, byteSize);
    try {
      MemorySegment bytes = MemorySegment.ofAddress(address).reinterpret(byteSize);
      for (long offset = 0; offset < byteSize; offset += MIN_PAGE_BYTES) {
        rewrite(bytes, offset);
      }
      rewrite(bytes, byteSize - 1);
    } finally {
      backend.resource.unmap(block, 0, byteSize);
    }
  }

  /// The volatile accesses keep the compiler from removing a write of the value just read.
  private static void rewrite(MemorySegment bytes, long offset) {
    BYTE.setVolatile(bytes, offset, (byte) BYTE.getVolatile(bytes, offset));
  }

  private void takeFrom(MemoryResource source, long byteSize, long byteAlignment) {
    long footprintBytes = Backend.footprintBytes(source, byteSize, byteAlignment);
    Shortage shortage = backend.hopelessFor(backend.heldBytes() + footprintBytes);
    if (shortage == null) {
      Claim.Attempt attempt =
          () ->
              backend.ledger.withRelief(
                  () -> backend.allocate(source, byteSize, byteAlignment, blocks::add));
      shortage = Credit.borrowOrCancel(attempt.make(), attempt, Urgency.NOW);
    }
    if (shortage != null) {
      throw Refusal.ofPreallocation(backend.ledger, backend.heldBytes() + byteSize, shortage);
    }
  }
}
