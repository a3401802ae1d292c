package dev.cistern.benchmarks.contenders;

import dev.cistern.placement.Placement;
import dev.cistern.placement.Ranges;

/// The placement of `Strategy.regions()`, alone.
final class BareRanges extends PlacementContender {
  private final Ranges ranges = Ranges.quick(ALIGNMENT_BYTES);

  BareRanges() {
    ranges.addSpan(0, 0, SPAN_BYTES);
  }

  @Override
  long allocate(int byteSize) {
    int range = ranges.take(byteSize, ALIGNMENT_BYTES);
    if (range == Placement.NO_ROOM) {
      throw noRoom(byteSize);
    }
    lastOffset = ranges.start(range);
    return range;
  }

  @Override
  void free(long range) {
    ranges.give((int) range);
  }

  @Override
  public void close() {
    if (ranges.take(SPAN_BYTES, ALIGNMENT_BYTES) == Placement.NO_ROOM) {
      throw new IllegalStateException("Ranges are still taken.");
    }
  }
}
