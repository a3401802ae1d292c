package dev.cistern.placement;

import dev.cistern.internal.Bytes;

/// The shape of a pool of superblocks. Sizes are powers of two, given as their logs, and a block's
/// class is the log of its size.
public record SlabGeometry(int superblocks, int superblockLog, int smallestLog, int largestLog) {
  /// A superblock's header counts its bytes in 32 bits and its blocks in 26.
  private static final int MAX_SUPERBLOCK_LOG = 31;

  private static final int MAX_BLOCKS_LOG = 25;

  /// These keep the state within 1 GiB of words.
  private static final long MAX_SUPERBLOCKS = 1 << 20;

  private static final long MAX_BLOCKS = 1L << 32;

  /// Rounds the three sizes up to powers of two, and the total up to whole superblocks.
  ///
  /// @throws IllegalArgumentException if the sizes are out of order or out of range
  public static SlabGeometry of(
      long totalBytes, long smallestBytes, long largestBytes, long superblockBytes) {
    require(totalBytes > 0, "The total must be more than zero, but is " + totalBytes + ".");
    require(
        0 < smallestBytes && smallestBytes <= largestBytes && largestBytes <= superblockBytes,
        "The sizes must satisfy 0 < smallest block <= largest block <= superblock, but are %d, %d and %d."
            .formatted(smallestBytes, largestBytes, superblockBytes));
    require(
        superblockBytes <= 1L << MAX_SUPERBLOCK_LOG,
        "A superblock can be at most 2 GiB, but is " + superblockBytes + " bytes.");
    int superblockLog = logOf(superblockBytes);
    int blocksLog = superblockLog - logOf(smallestBytes);
    require(
        blocksLog <= MAX_BLOCKS_LOG,
        "A superblock can hold at most 2^25 blocks: raise the smallest block's size.");
    long superblocks = Math.ceilDiv(totalBytes, 1L << superblockLog);
    require(
        superblocks <= MAX_SUPERBLOCKS,
        "There can be at most 2^20 superblocks: raise their size, or lower the total.");
    require(
        superblocks << blocksLog <= MAX_BLOCKS,
        "There can be at most 2^32 blocks: raise the smallest block's size, or lower the total.");
    return new SlabGeometry(
        (int) superblocks, superblockLog, logOf(smallestBytes), logOf(largestBytes));
  }

  /// Returns this shape with no size below `minBytes`, and at least its total.
  public SlabGeometry withBlocksOfAtLeast(long minBytes) {
    return of(
        capacityBytes(),
        Math.max(minBytes, 1L << smallestLog),
        Math.max(minBytes, 1L << largestLog),
        Math.max(minBytes, superblockBytes()));
  }

  public long superblockBytes() {
    return 1L << superblockLog;
  }

  public long capacityBytes() {
    return (long) superblocks << superblockLog;
  }

  /// Returns the class for a size above zero. It is above [#largestLog()] if there is none.
  public int classOf(long byteSize) {
    return Math.max(smallestLog, logOf(byteSize));
  }

  /// Returns how many blocks of a class a superblock holds.
  public int blocksOf(int sizeClass) {
    return 1 << (superblockLog - sizeClass);
  }

  @Override
  public String toString() {
    return "%s in superblocks of %s, blocks from %s to %s"
        .formatted(
            Bytes.format(capacityBytes()),
            Bytes.format(superblockBytes()),
            Bytes.format(1L << smallestLog),
            Bytes.format(1L << largestLog));
  }

  private static int logOf(long byteSize) {
    return Long.SIZE - Long.numberOfLeadingZeros(byteSize - 1);
  }

  private static void require(boolean rule, String message) {
    if (!rule) {
      throw new IllegalArgumentException(message);
    }
  }
}
