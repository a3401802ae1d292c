package dev.cistern.plan.solver;

import dev.cistern.plan.BufferLifetime;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SplittableRandom;

/// Large neighbourhood search for long plans: searches a window of time around the highest buffer
/// while every other buffer stays fixed. It proves no bound. Not thread-safe.
final class WindowSearch {
  /// A shorter problem is better searched whole.
  private static final int MIN_BUFFERS = 4096;

  /// A window takes in this many buffers on each side of the highest, or 2, 4 or 8 times as many.
  private static final int RADIUS_BUFFERS = 128;

  /// A window that overlaps more buffers than this is skipped.
  private static final int MAX_WINDOW_BUFFERS = 8192;

  /// The failed branches that the shortest attempt may have. Fixed surroundings make a window hard.
  private static final int BASE_FAILURE_LIMIT = 500;

  /// One window is asked to close at most this share of the distance from the peak to the goal.
  private static final double MAX_STEP_FRACTION = 1 / 3.0;

  private final Subproblem subproblem;
  private final Problem problem;
  private final SplittableRandom random;

  /// The buffers that may move, and fixed copies of the columns of all other buffers in the window.
  private final List<BufferLifetime> window = new ArrayList<>();

  private final Map<String, Integer> movableById = new HashMap<>();

  /// The working plan. Its peak is the subproblem's, but it also keeps the windows that were
  /// lowered without lowering that peak yet.
  private long[] offsets;

  WindowSearch(Subproblem subproblem, SplittableRandom random) {
    this.subproblem = subproblem;
    this.problem = subproblem.problem;
    this.random = random;
    offsets = subproblem.offsets();
  }

  static boolean appliesTo(Problem problem) {
    return problem.exact && problem.count > MIN_BUFFERS;
  }

  /// Searches one window, and offers any resulting plan to the subproblem.
  void round(long goalBytes, long length, WorkBudget budget) {
    if (subproblem.peakBytes() < problem.peakBytes(offsets)) {
      offsets = subproblem.offsets();
    }
    int highest = 0;
    for (int buffer = 1; buffer < problem.count; buffer++) {
      highest = top(buffer) > top(highest) ? buffer : highest;
    }
    double fraction = MAX_STEP_FRACTION * random.nextDouble() * random.nextDouble();
    long capacityBytes = top(highest) - 1 - (long) (fraction * (double) (top(highest) - goalBytes));
    int radius = RADIUS_BUFFERS << random.nextInt(4);
    int from = problem.start[Math.max(0, highest - radius)];
    int to = problem.end[Math.min(problem.count - 1, highest + radius)];
    fillWindow(from, Math.max(to, problem.end[highest]), capacityBytes);
    if (budget.spend(problem.count / 128 + 2L * window.size())
        && window.size() <= MAX_WINDOW_BUFFERS) {
      search(new Problem(window), capacityBytes, BASE_FAILURE_LIMIT * length, budget);
    }
  }

  private void search(
      Problem windowProblem, long capacityBytes, long failureLimit, WorkBudget budget) {
    if (!Overlaps.areAffordable(windowProblem)) {
      return;
    }
    BacktrackingSearch search =
        new BacktrackingSearch(windowProblem, new Overlaps(windowProblem), random);
    if (search.attempt(capacityBytes, failureLimit, budget)
        instanceof SearchResult.Feasible(long[] found)) {
      offsets = offsets.clone();
      for (int buffer = 0; buffer < windowProblem.count; buffer++) {
        if (!windowProblem.isFixed(buffer)) {
          offsets[Objects.requireNonNull(movableById.get(windowProblem.buffers.get(buffer).id()))] =
              found[buffer];
        }
      }
      subproblem.offer(offsets);
    }
  }

  /// Fills the window for the sections `[from, to)`. Only buffers wholly inside them may move.
  private void fillWindow(int from, int to, long capacityBytes) {
    window.clear();
    movableById.clear();
    for (int buffer = 0;
        buffer < problem.count && problem.start[buffer] < to && window.size() <= MAX_WINDOW_BUFFERS;
        buffer++) {
      if (problem.start[buffer] >= from && problem.end[buffer] <= to && !problem.isFixed(buffer)) {
        window.add(problem.buffers.get(buffer));
        movableById.put(window.getLast().id(), buffer);
      } else if (problem.end[buffer] > from && offsets[buffer] < capacityBytes) {
        addFixedColumns(buffer, from, to, capacityBytes);
      }
    }
  }

  /// Adds the columns of a buffer that may not move, clipped to the window and the capacity.
  private void addFixedColumns(int buffer, int from, int to, long capacityBytes) {
    for (int own = problem.firstColumn[buffer]; own < problem.firstColumn[buffer + 1]; own++) {
      int start = Math.max(from, problem.columnStart[own]);
      int end = Math.min(to, problem.columnEnd[own]);
      if (start < end) {
        long lower = problem.sections.step(start);
        long upper = problem.sections.step(end - 1) + 1;
        long byteSize = Math.min(problem.height[own], capacityBytes - offsets[buffer]);
        window.add(
            BufferLifetime.of("stand-in", lower, upper, byteSize)
                .aligned(problem.granuleBytes)
                .fixedAt(offsets[buffer]));
      }
    }
  }

  private long top(int buffer) {
    return offsets[buffer] + problem.size[buffer];
  }
}
