package dev.cistern.plan.solver;

import dev.cistern.plan.BufferLifetime;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/// Buffers that can be planned without regard to the rest, and their best plan so far. Thread-safe.
///
/// Offsets and peaks here are counted from the top of the subproblem's [Base].
final class Subproblem {
  /// Buffers that are live throughout a subproblem and so are placed below it. Bases can be
  /// stacked.
  record Base(List<BufferLifetime> buffers, long topBytes, @Nullable Base below) {
    static final Base EMPTY = new Base(List.of(), 0, null);
  }

  final Problem problem;
  final Base base;
  private long[] offsets;
  private volatile long peakBytes;
  private @Nullable Overlaps overlaps;

  /// Builds a first plan, which no deadline may cut short.
  Subproblem(Problem problem, Base base) {
    this.problem = problem;
    this.base = base;
    double[] priorities = PriorityRule.AREA.priorities(problem);
    offsets =
        Objects.requireNonNull(new Skyline(problem).build(priorities, WorkBudget.unlimited()));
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

  /// Turns a proof that the `witnesses` cannot fit a capacity into a bound on the whole problem.
  LowerBound bound(long capacityBytes, int[] witnesses) {
    List<BufferLifetime> buffers = new ArrayList<>();
    IntStream.of(witnesses).forEach(buffer -> buffers.add(problem.buffers.get(buffer)));
    for (Base layer = base; layer != null; layer = layer.below) {
      buffers.addAll(layer.buffers);
    }
    return new LowerBound(base.topBytes + capacityBytes + 1, buffers);
  }
}
