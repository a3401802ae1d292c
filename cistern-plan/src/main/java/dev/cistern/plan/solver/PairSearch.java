package dev.cistern.plan.solver;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/// Decides whether a small problem fits when its gaps keep bytes that do not start at 0. Such
/// buffers can interlock, so they cannot be stacked from the bottom up. Not thread-safe.
///
/// Every buffer lies as low as the precedences chosen so far allow. Where two pieces still collide,
/// the search tries one below the other, and then the reverse.
final class PairSearch {
  /// Each pair of pieces can be a level of recursion.
  private static final int MAX_PIECES = 64;

  /// The offset of `above` is at least that of `below` plus `distanceBytes`.
  private record Precedence(int below, int above, long distanceBytes) {}

  /// The two ways to keep apart pieces that share a step.
  private record Pair(Precedence one, Precedence other) {}

  private final Problem problem;
  private final SplittableRandom random;
  private final List<Pair> pairs = new ArrayList<>();
  private final List<Precedence> chosen = new ArrayList<>();

  /// If offsets still rise after this many passes, the precedences form a cycle: some buffer has
  /// been reached twice with the same remainder modulo every alignment, so it would rise for ever.
  private final double maxPasses;

  private WorkBudget budget = WorkBudget.unlimited();
  private long capacityBytes;
  private long stepsLeft;

  PairSearch(Problem problem, SplittableRandom random) {
    this.problem = problem;
    this.random = random;
    maxPasses = 1 + (double) problem.count * Arrays.stream(problem.alignment).max().orElseThrow();
    List<Piece> pieces = problem.buffers.stream().flatMap(each -> Piece.of(each).stream()).toList();
    for (int i = 0; i < pieces.size(); i++) {
      for (int j = 0; j < i; j++) {
        Piece one = pieces.get(i);
        Piece other = pieces.get(j);
        if (one.lower() < other.upper() && other.lower() < one.upper()) {
          pairs.add(
              new Pair(
                  new Precedence(
                      problem.owner[i], problem.owner[j], one.toByte() - other.fromByte()),
                  new Precedence(
                      problem.owner[j], problem.owner[i], other.toByte() - one.fromByte())));
        }
      }
    }
  }

  static boolean isAffordable(Problem problem) {
    return problem.owner.length <= MAX_PIECES;
  }

  /// Searches from the start, for at most `steps`.
  SearchResult attempt(long capacityBytes, long steps, WorkBudget budget) {
    this.capacityBytes = capacityBytes;
    this.stepsLeft = steps;
    this.budget = budget;
    long[] offsets =
        explore(Arrays.stream(problem.fixedOffset).map(offset -> Math.max(0, offset)).toArray());
    if (offsets != null) {
      return new SearchResult.Feasible(offsets);
    }
    return stepsLeft < 0
        ? new SearchResult.Unknown()
        : new SearchResult.Infeasible(IntStream.range(0, problem.count).toArray());
  }

  private long @Nullable [] explore(long[] offsets) {
    if (!propagate(offsets)) {
      return null;
    }
    Pair worst = null;
    long worstViolationBytes = 0;
    for (Pair pair : pairs) {
      long violationBytes =
          Math.min(violationBytes(pair.one, offsets), violationBytes(pair.other, offsets));
      if (violationBytes > worstViolationBytes) {
        worst = pair;
        worstViolationBytes = violationBytes;
      }
    }
    if (worst == null) {
      return offsets;
    }
    List<Precedence> orders = List.of(worst.one, worst.other);
    for (Precedence order : random.nextBoolean() ? orders : orders.reversed()) {
      chosen.add(order);
      long[] found = explore(offsets.clone());
      chosen.removeLast();
      if (found != null) {
        return found;
      }
    }
    return null;
  }

  /// Raises offsets until they satisfy the chosen precedences, and tells whether they still fit.
  private boolean propagate(long[] offsets) {
    for (long pass = 0; pass <= maxPasses; pass++) {
      if (--stepsLeft < 0 || !budget.spend(1 + pairs.size() / 256)) {
        stepsLeft = -1;
        return false;
      }
      boolean rose = false;
      for (Precedence order : chosen) {
        long violationBytes = violationBytes(order, offsets);
        if (violationBytes > 0) {
          int buffer = order.above;
          offsets[buffer] =
              Problem.alignUp(offsets[buffer] + violationBytes, problem.alignment[buffer]);
          if (problem.isFixed(buffer) || offsets[buffer] > capacityBytes) {
            return false;
          }
          rose = true;
        }
      }
      if (!rose) {
        return problem.peakBytes(offsets) <= capacityBytes;
      }
    }
    return false;
  }

  /// Returns how far the upper buffer must rise to satisfy a precedence; 0 or less if it need not.
  private static long violationBytes(Precedence order, long[] offsets) {
    return offsets[order.below] + order.distanceBytes - offsets[order.above];
  }
}
