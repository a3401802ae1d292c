package dev.cistern.pool;

import dev.cistern.internal.Bytes;
import dev.cistern.pool.backing.BlockRules;

/// Limits on the blocks of [Strategy#regions(RegionLimits)]. Immutable.
///
/// ```java
/// RegionLimits limits = RegionLimits.none().minBlockBytes(32L << 20).maxBlockCount(4096);
/// ```
///
/// The limit on the pool's size is [MemoryPool.Builder#limit]. Dedicated blocks count towards every
/// limit but the least size.
public final class RegionLimits {
  private static final RegionLimits NONE = new RegionLimits(BlockRules.NONE);

  /// Far above any real block or multiple, and far below where rounding could overflow.
  private static final long MAX_BYTES = 1L << 47;

  private static final long MAX_MULTIPLE_BYTES = 1L << 30;

  final BlockRules rules;

  private RegionLimits(BlockRules rules) {
    if (rules.minBytes() > rules.maxBytes()) {
      throw new IllegalArgumentException(
          "The least size of block, %d, is more than the greatest, %d."
              .formatted(rules.minBytes(), rules.maxBytes()));
    }
    this.rules = rules;
  }

  /// Returns no limits: the pool chooses block sizes, which grow as it does.
  public static RegionLimits none() {
    return NONE;
  }

  /// Returns these limits with the size of a shared block. A larger request gets a block of its own
  /// size, which is shared once that buffer closes.
  ///
  /// @throws IllegalArgumentException if it is not positive, or is above the greatest size
  public RegionLimits minBlockBytes(long byteSize) {
    require(byteSize, MAX_BYTES, "The least size of block");
    return new RegionLimits(
        new BlockRules(byteSize, rules.maxBytes(), rules.maxBlocks(), rules.multipleBytes()));
  }

  /// Returns these limits with the greatest size of a block, and so of a buffer.
  ///
  /// @throws IllegalArgumentException if it is not positive, or is below the least size
  public RegionLimits maxBlockBytes(long byteSize) {
    require(byteSize, Long.MAX_VALUE, "The greatest size of block");
    return new RegionLimits(
        new BlockRules(rules.minBytes(), byteSize, rules.maxBlocks(), rules.multipleBytes()));
  }

  /// Returns these limits with the most blocks that the pool may hold at once.
  ///
  /// @throws IllegalArgumentException if it is not positive
  public RegionLimits maxBlockCount(int count) {
    require(count, Integer.MAX_VALUE, "The number of blocks");
    return new RegionLimits(
        new BlockRules(rules.minBytes(), rules.maxBytes(), count, rules.multipleBytes()));
  }

  /// Returns these limits with a size that every region and block is a multiple of, as well as of
  /// the resource's default alignment. It need not be a power of two.
  ///
  /// @throws IllegalArgumentException if it is not from 1 to 1 GiB
  public RegionLimits sizeMultiple(long byteSize) {
    require(byteSize, MAX_MULTIPLE_BYTES, "The size multiple");
    return new RegionLimits(
        new BlockRules(rules.minBytes(), rules.maxBytes(), rules.maxBlocks(), byteSize));
  }

  @Override
  public String toString() {
    return "%s blocks of %s to %s, in multiples of %d"
        .formatted(
            rules.maxBlocks() == Integer.MAX_VALUE ? "any" : "at most " + rules.maxBlocks(),
            Bytes.format(rules.minBytes()),
            rules.maxBytes() == Long.MAX_VALUE ? "any size" : Bytes.format(rules.maxBytes()),
            rules.multipleBytes());
  }

  private static void require(long value, long most, String what) {
    if (value <= 0 || value > most) {
      throw new IllegalArgumentException(
          "%s must be from 1 to %d: %d".formatted(what, most, value));
    }
  }
}
