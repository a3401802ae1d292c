package dev.cistern.pool.backing;

import dev.cistern.internal.Bytes;

/// How large a block to ask for.
public final class BlockSizes {
  /// Blocks grow with the pool between these sizes: a small pool stays small, and a large one makes
  /// few calls.
  private static final long FIRST_BYTES = 2L << 20;

  private static final long LAST_BYTES = 64L << 20;

  /// One live buffer can keep a whole block, so a block is at most this part of the limit.
  private static final int BLOCKS_PER_LIMIT = 8;

  private final Upstream upstream;
  private final BlockRules rules;

  public BlockSizes(Upstream upstream) {
    this.upstream = upstream;
    rules = upstream.blockRules;
  }

  /// Returns the size to try first for a request that needs `minBytes`.
  long first(long minBytes) {
    long maxBytes = Math.min(upstream.ceilingBytes(), Bytes.LARGEST_REQUEST);
    return Math.max(minBytes, roundDown(Math.min(usualBytes(), maxBytes)));
  }

  /// Returns the size to try after `refusedBytes`.
  long smaller(long refusedBytes, long minBytes) {
    return Math.max(minBytes, roundDown(refusedBytes / 2));
  }

  /// Returns the largest size of block that the rules allow, up to `byteSize`.
  public long roundDown(long byteSize) {
    long multipleBytes = Math.max(rules.multipleBytes(), upstream.defaultAlignment);
    return Math.min(byteSize, rules.maxBytes()) / multipleBytes * multipleBytes;
  }

  private long usualBytes() {
    if (rules.minBytes() > 0) {
      return rules.minBytes();
    }
    if (upstream.resource.preferredBlockBytes() > 0) {
      return upstream.resource.preferredBlockBytes();
    }
    long ceilingBytes = upstream.ceilingBytes();
    long grownBytes = Math.clamp(upstream.heldBytes() / 4, FIRST_BYTES, LAST_BYTES);
    long usualBytes = Long.highestOneBit(Math.min(grownBytes, ceilingBytes / BLOCKS_PER_LIMIT));
    if (rules.maxBlocks() == Integer.MAX_VALUE) {
      return usualBytes;
    }
    // Few blocks must be large ones, or the count would run out long before the limit.
    long shareBytes = upstream.limit.tightest().limitBytes();
    return Math.max(
        usualBytes, shareBytes == Long.MAX_VALUE ? LAST_BYTES : shareBytes / rules.maxBlocks());
  }
}
