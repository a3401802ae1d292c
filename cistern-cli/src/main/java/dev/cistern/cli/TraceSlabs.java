package dev.cistern.cli;

import dev.cistern.pool.Strategy;
import dev.cistern.trace.Trace;
import java.util.stream.IntStream;

/// Slabs shaped for a trace: a superblock holds its largest buffer, and the total is ample, so that
/// only `--limit` refuses anything.
final class TraceSlabs {
  /// The largest superblock that there can be.
  static final long LARGEST_BLOCK_BYTES = 2L << 30;

  private static final long LEAST_SUPERBLOCK_BYTES = 64 << 10;
  private static final long LEAST_BLOCK_BYTES = 64;

  /// The smallest block grows with the total, to keep the slabs' state within some 50 MiB of heap.
  private static final long MOST_BLOCKS = 1L << 28;

  private static final long MOST_SUPERBLOCKS = 1L << 20;

  /// Rounding can double the peak, and as much again is for superblocks that are partly used. There
  /// is also one to spare for every class.
  private static final int PEAKS_IN_TOTAL = 4;

  private static final int MOST_CLASSES = 32;

  private TraceSlabs() {}

  static Strategy strategyFor(Trace trace) {
    // A block is aligned only to its own size.
    long largestBytes =
        IntStream.range(0, trace.bufferCount())
            .mapToLong(id -> Math.max(trace.byteSize(id), trace.byteAlignment(id)))
            .max()
            .orElse(0);
    long superblockBytes = Math.clamp(largestBytes, LEAST_SUPERBLOCK_BYTES, LARGEST_BLOCK_BYTES);
    // However small a buffer is, it takes a block of its own alignment, or the device's.
    double roundedPeakBytes =
        trace.peakLiveBytes()
            + IntStream.range(0, trace.bufferCount())
                .mapToDouble(id -> Math.max(256.0, (double) trace.byteAlignment(id)))
                .sum();
    double superblocks = PEAKS_IN_TOTAL * roundedPeakBytes / superblockBytes + 2 * MOST_CLASSES;
    long totalBytes = Math.min(Math.round(superblocks), MOST_SUPERBLOCKS) * superblockBytes;
    long smallestBytes = Math.max(LEAST_BLOCK_BYTES, totalBytes / MOST_BLOCKS);
    return Strategy.slabs(totalBytes, smallestBytes, superblockBytes, superblockBytes);
  }
}
