package dev.cistern.pool;

import dev.cistern.placement.SlabGeometry;
import dev.cistern.pool.layout.LayoutFactory;

/// Where a pool puts its buffers. Buffers, limits and reports are the same under every strategy.
public final class Strategy {
  private static final Strategy AUTO = new Strategy("auto", LayoutFactory.AUTO);
  private static final Strategy PASS_THROUGH =
      new Strategy("passThrough", LayoutFactory.PASS_THROUGH);
  private static final Strategy BUDDY = new Strategy("buddy", LayoutFactory.BUDDY);

  private static final long SMALLEST_BLOCK_BYTES = 64;
  private static final long SUPERBLOCK_BYTES = 1L << 20;

  private final String description;
  final LayoutFactory factory;

  private Strategy(String description, LayoutFactory factory) {
    this.description = description;
    this.factory = factory;
  }

  /// Returns the default: cached size classes up to 1 MiB, and exact best fit above.
  ///
  /// On a resource with virtual memory, the limit refuses a request only if the pages that live and
  /// pending buffers touch, plus the request's own, exceed it.
  public static Strategy auto() {
    return AUTO;
  }

  /// Returns binary buddies: each buffer takes a power of two, and nothing else. Splitting and
  /// merging take O(log n), and no header lies in the memory.
  ///
  /// For one arena of any size, tail included, use [dev.cistern.host.Host#wrap] or
  /// [MemoryPool.Builder#preallocate()]. Otherwise arenas are taken as they are needed.
  public static Strategy buddy() {
    return BUDDY;
  }

  /// Returns lock-free slabs with blocks from 64 B to 1 MiB, in superblocks of 1 MiB. A total below
  /// that is one superblock.
  ///
  /// @throws IllegalArgumentException if `totalBytes` is not from 1 to 256 GiB
  /// @see #slabs(long, long, long, long)
  public static Strategy slabs(long totalBytes) {
    long superblockBytes = Math.clamp(totalBytes, SMALLEST_BLOCK_BYTES, SUPERBLOCK_BYTES);
    return slabs(totalBytes, SMALLEST_BLOCK_BYTES, superblockBytes, superblockBytes);
  }

  /// Returns lock-free slabs: a fixed number of superblocks, each divided into blocks of one power
  /// of two. An empty superblock changes class, and a larger class lends a block when nothing else
  /// is left. A request above the largest block is refused, unless it is dedicated.
  ///
  /// The three sizes round up to powers of two, and to the resource's default alignment. The total
  /// rounds up to whole superblocks, but the pool's limit, if it has one, still holds.
  ///
  /// A superblock gets its memory when it is first needed, and that step alone takes a lock. With
  /// [MemoryPool.Builder#preallocate()] there is no such step.
  ///
  /// @throws IllegalArgumentException unless `0 < smallest <= largest <= superblock <= 2 GiB`, a
  ///   superblock holds at most 2^25 blocks, and the total is more than zero and at most 2^20
  ///   superblocks and 2^32 blocks
  /// @see MemoryPool#slabStats()
  public static Strategy slabs(
      long totalBytes, long smallestBlockBytes, long largestBlockBytes, long superblockBytes) {
    SlabGeometry shape =
        SlabGeometry.of(totalBytes, smallestBlockBytes, largestBlockBytes, superblockBytes);
    return new Strategy("slabs(" + shape + ")", LayoutFactory.slabs(shape));
  }

  /// Returns regions with no limits of their own.
  ///
  /// @see #regions(RegionLimits)
  public static Strategy regions() {
    return regions(RegionLimits.none());
  }

  /// Returns regions cut from whole blocks by best fit, and merged when they close. Empty blocks go
  /// back on a trim, when idle, and before a request is refused.
  public static Strategy regions(RegionLimits limits) {
    return new Strategy("regions(" + limits + ")", LayoutFactory.regions(limits.rules));
  }

  /// Returns no pooling at all: each buffer is a block of its own, freed when it closes. It is
  /// slow, and serves to rule the pool out of a bug.
  public static Strategy passThrough() {
    return PASS_THROUGH;
  }

  @Override
  public String toString() {
    return description;
  }
}
