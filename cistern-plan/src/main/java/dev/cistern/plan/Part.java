package dev.cistern.plan;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/// Buffers that can be planned without regard to the rest, and their best plan so far. Thread-safe.
///
/// Offsets and peaks here are counted from the top of the part's [Plinth].
final class Part {
  /// Buffers that lie under a whole part, on top of another plinth if there is one.
  record Plinth(List<BufferLifetime> buffers, long topBytes, @Nullable Plinth under) {
    static final Plinth GROUND = new Plinth(List.of(), 0, null);
  }

  final Problem problem;
  final Plinth plinth;
  private long[] offsets;
  private volatile long peakBytes;
  private @Nullable Overlaps overlaps;

  /// Builds a first plan, which no deadline may cut short.
  Part(Problem problem, Plinth plinth) {
    this.problem = problem;
    this.plinth = plinth;
    double[] urgencies = Ranking.AREA.urgencies(problem);
    offsets = Objects.requireNonNull(new Skyline(problem).build(urgencies, Meter.unlimited()));
    peakBytes = problem.peakBytes(offsets);
  }

  long peakBytes() {
    return peakBytes;
  }

  /// Returns the best offsets, which nobody may change.
  synchronized long[] offsets() {
    return offsets;
  }

  /// Keeps a plan if it is better. The caller must not change it afterwards.
  synchronized void offer(long[] candidate) {
    long candidatePeak = problem.peakBytes(candidate);
    if (candidatePeak < peakBytes) {
      offsets = candidate;
      peakBytes = candidatePeak;
    }
  }

  synchronized Overlaps overlaps() {
    if (overlaps == null) {
      overlaps = new Overlaps(problem);
    }
    return overlaps;
  }

  /// Turns a proof that some of these buffers cannot fit a capacity into a bound on the whole.
  Bound bound(long capacityBytes, int[] culprits) {
    List<BufferLifetime> buffers = new ArrayList<>();
    IntStream.of(culprits).forEach(buffer -> buffers.add(problem.buffers.get(buffer)));
    for (Plinth layer = plinth; layer != null; layer = layer.under) {
      buffers.addAll(layer.buffers);
    }
    return new Bound(plinth.topBytes + capacityBytes + 1, buffers);
  }
}
