package dev.cistern.pool;

import dev.cistern.internal.Bytes;
import dev.cistern.placement.SlabGeometry;
import dev.cistern.pool.layout.SlabCensus;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/// A slab pool's shape, and its use at one moment. Exact when the pool is at rest.
public final class SlabStats {
  private final SlabGeometry shape;
  private final int superblocks;
  private final List<SizeClass> classes;

  SlabStats(SlabCensus census) {
    shape = census.shape();
    superblocks = census.usable();
    classes =
        IntStream.range(0, census.classes().size())
            .mapToObj(n -> new SizeClass(shape, shape.smallestLog() + n, census.classes().get(n)))
            .toList();
  }

  /// Returns the size of all the superblocks together.
  public long capacityBytes() {
    return superblocks * superblockBytes();
  }

  /// Returns the size of a superblock.
  public long superblockBytes() {
    return shape.superblockBytes();
  }

  /// Returns the number of superblocks in which no block is used. They belong to no class.
  public long emptySuperblocks() {
    return superblocks - classes.stream().mapToLong(SizeClass::superblocks).sum();
  }

  /// Returns every class, from the smallest block to the largest.
  public List<SizeClass> classes() {
    return classes;
  }

  /// Returns the size of the block that a request gets, unless a larger class has to lend one: 0
  /// for an empty buffer, and nothing if the request is above the largest block.
  ///
  /// @throws IllegalArgumentException if `byteSize` is negative
  public OptionalLong blockBytesFor(long byteSize) {
    if (Bytes.requireNonNegative(byteSize, "The size") == 0) {
      return OptionalLong.of(0);
    }
    int sizeClass = shape.classOf(byteSize);
    return sizeClass > shape.largestLog() ? OptionalLong.empty() : OptionalLong.of(1L << sizeClass);
  }

  /// Tells whether every block of every superblock is used, so that no request of any size could be
  /// served. The pool's limit, if it is below the capacity, refuses requests sooner.
  public boolean isExhausted() {
    return emptySuperblocks() == 0 && classes.stream().allMatch(each -> each.freeBlocks() == 0);
  }

  @Override
  public String toString() {
    return shape
        + "; "
        + emptySuperblocks()
        + " superblocks empty"
        + classes.stream()
            .filter(each -> each.superblocks() > 0)
            .map(each -> "; " + each)
            .collect(Collectors.joining());
  }

  /// The superblocks that are divided into blocks of one size.
  public static final class SizeClass {
    private final long blockBytes;
    private final long superblocks;
    private final long usedBlocks;
    private final long freeBlocks;

    private SizeClass(SlabGeometry shape, int sizeClass, SlabCensus.SizeClass use) {
      blockBytes = 1L << sizeClass;
      superblocks = use.superblocks();
      usedBlocks = use.usedBlocks();
      freeBlocks = superblocks * shape.blocksOf(sizeClass) - usedBlocks;
    }

    /// Returns the size of a block.
    public long blockBytes() {
      return blockBytes;
    }

    /// Returns the number of superblocks in this class.
    public long superblocks() {
      return superblocks;
    }

    /// Returns the number of blocks that hold a live or pending buffer.
    public long usedBlocks() {
      return usedBlocks;
    }

    /// Returns the number of the other blocks in those superblocks.
    public long freeBlocks() {
      return freeBlocks;
    }

    @Override
    public String toString() {
      return "%s: %d used and %d free in %d superblocks"
          .formatted(Bytes.format(blockBytes), usedBlocks, freeBlocks, superblocks);
    }
  }
}
