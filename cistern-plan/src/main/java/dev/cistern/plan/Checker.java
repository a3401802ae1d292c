package dev.cistern.plan;

import static java.util.Comparator.comparingLong;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/// Checks offsets against lifetimes in one sweep through time, in O(n log n). It shares nothing
/// with the solver, so that a fault there cannot hide here.
final class Checker {
  /// Bytes `[from, to)` that one buffer holds in steps `[lower, upper)`.
  private record Claim(String id, long lower, long upper, long from, long to) {}

  private final List<Claim> claims = new ArrayList<>();
  private long peakBytes;
  private long lowerBoundBytes;

  private Checker() {}

  /// Checks that `offsets` place `buffers`.
  ///
  /// @throws IllegalArgumentException if they do not, with the first fault
  static Checker check(List<BufferLifetime> buffers, long[] offsets) {
    if (offsets.length != buffers.size()) {
      throw new IllegalArgumentException(
          "There are " + offsets.length + " offsets for " + buffers.size() + " buffers");
    }
    Checker checker = new Checker();
    for (int index = 0; index < offsets.length; index++) {
      checker.add(buffers.get(index), offsets[index]);
    }
    checker.sweep();
    return checker;
  }

  long peakBytes() {
    return peakBytes;
  }

  /// Returns the most that is held at one step, or that one buffer needs by itself.
  long lowerBoundBytes() {
    return lowerBoundBytes;
  }

  private void add(BufferLifetime buffer, long offset) {
    if (offset < 0
        || offset > Long.MAX_VALUE - buffer.byteSize()
        || offset % buffer.byteAlignment() != 0
        || offset != buffer.fixedOffset().orElse(offset)) {
      throw new IllegalArgumentException("The offset " + offset + " does not suit " + buffer);
    }
    long end = offset + buffer.byteSize();
    peakBytes = Math.max(peakBytes, end);
    lowerBoundBytes = Math.max(lowerBoundBytes, buffer.fixedOffset().orElse(0) + buffer.byteSize());
    String id = buffer.id();
    long step = buffer.lower();
    for (BufferLifetime.Gap gap : buffer.gaps()) {
      add(new Claim(id, step, gap.lower(), offset, end));
      add(new Claim(id, gap.lower(), gap.upper(), offset + gap.fromByte(), offset + gap.toByte()));
      step = gap.upper();
    }
    add(new Claim(id, step, buffer.upper(), offset, end));
  }

  private void add(Claim claim) {
    if (claim.lower < claim.upper && claim.from < claim.to) {
      claims.add(claim);
    }
  }

  private void sweep() {
    List<Claim> ending = new ArrayList<>(claims);
    ending.sort(comparingLong(Claim::upper));
    claims.sort(comparingLong(Claim::lower));
    TreeMap<Long, Claim> liveByOffset = new TreeMap<>();
    long liveBytes = 0;
    int ended = 0;
    for (Claim claim : claims) {
      while (ending.get(ended).upper <= claim.lower) {
        Claim over = ending.get(ended++);
        liveByOffset.remove(over.from);
        liveBytes -= over.to - over.from;
      }
      // The live claims are disjoint, so the last that starts below this one's end decides.
      Map.Entry<Long, Claim> below = liveByOffset.lowerEntry(claim.to);
      if (below != null && below.getValue().to > claim.from) {
        Claim other = below.getValue();
        throw new IllegalArgumentException(
            "The buffers '%s' and '%s' both hold byte %s at step %s"
                .formatted(other.id, claim.id, Math.max(other.from, claim.from), claim.lower));
      }
      liveByOffset.put(claim.from, claim);
      liveBytes += claim.to - claim.from;
      lowerBoundBytes = Math.max(lowerBoundBytes, liveBytes);
    }
  }
}
