package dev.cistern.plan;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/// Decides whether a small problem fits when its gaps keep bytes that do not start at 0. Such
/// buffers can interlock, so they cannot be stacked from the bottom up. Not thread-safe.
///
/// Every buffer lies as low as the orders chosen so far allow. Where two pieces still collide, the
/// search tries one below the other, and then the reverse.
final class PairSearch {
  /// Each pair of pieces can be a level of recursion.
  private static final int MAX_PIECES = 64;

  /// The offset of `above` is at least that of `below` plus `distance`.
  private record Order(int below, int above, long distance) {}

  /// The two ways to keep apart pieces that share a step.
  private record Pair(Order one, Order other) {}

  private final Problem problem;
  private final SplittableRandom random;
  private final List<Pair> pairs = new ArrayList<>();
  private final List<Order> chosen = new ArrayList<>();

  /// Offsets that still rise after this many passes have come round to the same buffer at the same
  /// remainder of every alignment, and so would rise for ever.
  private final double maxPasses;

  private Meter meter = Meter.unlimited();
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
                  new Order(problem.owner[i], problem.owner[j], one.toByte() - other.fromByte()),
                  new Order(problem.owner[j], problem.owner[i], other.toByte() - one.fromByte())));
        }
      }
    }
  }

  static boolean isAffordable(Problem problem) {
    return problem.owner.length <= MAX_PIECES;
  }

  /// Searches from the start, for at most `steps`.
  Verdict attempt(long capacityBytes, long steps, Meter meter) {
    this.capacityBytes = capacityBytes;
    this.stepsLeft = steps;
    this.meter = meter;
    long[] offsets =
        explore(Arrays.stream(problem.fixedOffset).map(offset -> Math.max(0, offset)).toArray());
    if (offsets != null) {
      return new Verdict.Fits(offsets);
    }
    return stepsLeft < 0
        ? new Verdict.Open()
        : new Verdict.Refuted(IntStream.range(0, problem.count).toArray());
  }

  private long @Nullable [] explore(long[] offsets) {
    if (!settle(offsets)) {
      return null;
    }
    Pair worst = null;
    long worstPush = 0;
    for (Pair pair : pairs) {
      long push = Math.min(push(pair.one, offsets), push(pair.other, offsets));
      if (push > worstPush) {
        worst = pair;
        worstPush = push;
      }
    }
    if (worst == null) {
      return offsets;
    }
    List<Order> orders = List.of(worst.one, worst.other);
    for (Order order : random.nextBoolean() ? orders : orders.reversed()) {
      chosen.add(order);
      long[] found = explore(offsets.clone());
      chosen.removeLast();
      if (found != null) {
        return found;
      }
    }
    return null;
  }

  /// Raises offsets until they meet the chosen orders, and tells whether they still fit.
  private boolean settle(long[] offsets) {
    for (long pass = 0; pass <= maxPasses; pass++) {
      if (--stepsLeft < 0 || !meter.spend(1 + pairs.size() / 256)) {
        stepsLeft = -1;
        return false;
      }
      boolean rose = false;
      for (Order order : chosen) {
        long push = push(order, offsets);
        if (push > 0) {
          int buffer = order.above;
          offsets[buffer] = Problem.alignUp(offsets[buffer] + push, problem.alignment[buffer]);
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

  /// Returns how far an order would raise its upper buffer.
  private static long push(Order order, long[] offsets) {
    return offsets[order.below] + order.distance - offsets[order.above];
  }
}
