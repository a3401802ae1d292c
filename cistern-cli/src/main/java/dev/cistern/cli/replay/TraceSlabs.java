package dev.cistern.cli.replay;

import dev.cistern.pool.Strategy;
import dev.cistern.trace.Trace;
import java.util.stream.IntStream;

/// Sizes the slab strategy for a trace. A superblock holds the trace's largest buffer, and the
/// total is large enough that only `--limit` refuses a request.
final class TraceSlabs {
  /// The largest superblock that the strategy allows.
  static final long MAX_SUPERBLOCK_BYTES = 2L << 30;

  private static final long MIN_SUPERBLOCK_BYTES = 64 << 10;
  private static final long MIN_BLOCK_BYTES = 64;

  /// The smallest block grows with the total, to keep the slabs' state within some 50 MiB of heap.
  private static final long MAX_BLOCKS = 1L << 28;

  private static final long MAX_SUPERBLOCKS = 1L << 20;

  /// The total is this many times the peak: rounding to size classes can double the peak, and
  /// partly used superblocks can double it again.
  private static final int TOTAL_PER_PEAK = 4;

  /// The total has two spare superblocks for each size class.
  private static final int MAX_SIZE_CLASSES = 32;

  private TraceSlabs() {}

  static Strategy strategyFor(Trace trace) {
    // A block is aligned only to its own size.
    long largestBytes =
        IntStream.range(0, trace.bufferCount())
            .mapToLong(id -> Math.max(trace.byteSize(id), trace.byteAlignment(id)))
            .max()
            .orElse(0);
    long superblockBytes = Math.clamp(largestBytes, MIN_SUPERBLOCK_BYTES, MAX_SUPERBLOCK_BYTES);
    // However small a buffer is, it takes a block of its own alignment, or the device's.
    double roundedPeakBytes =
        trace.peakLiveBytes()
            + IntStream.range(0, trace.bufferCount())
                .mapToDouble(id -> Math.max(256.0, (double) trace.byteAlignment(id)))
                .sum();
    double superblocks = TOTAL_PER_PEAK * roundedPeakBytes / superblockBytes + 2 * MAX_SIZE_CLASSES;
    long totalBytes = Math.min(Math.round(superblocks), MAX_SUPERBLOCKS) * superblockBytes;
    long smallestBytes = Math.max(MIN_BLOCK_BYTES, totalBytes / MAX_BLOCKS);
    return Strategy.slabs(totalBytes, smallestBytes, superblockBytes, superblockBytes);
  }
}
