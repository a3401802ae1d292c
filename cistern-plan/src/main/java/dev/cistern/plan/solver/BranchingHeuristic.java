package dev.cistern.plan.solver;

import java.util.Arrays;
import java.util.SplittableRandom;

/// Picks the buffer that a search places next. The choice affects how fast the search ends, but not
/// whether it finds a plan. Not thread-safe.
///
/// The candidates are the buffers with the lowest floor. Among their sections it picks the one most
/// likely to fail: little slack, few candidates, and high activity, which is a decaying count of
/// the section's failures. In that section it picks the candidate of highest priority.
final class BranchingHeuristic {
  static final int NONE = -1;

  /// The share of a section's activity that survives a restart.
  private static final double ACTIVITY_DECAY = 0.95;

  /// Added to activity and slack, so that a zero in either does not decide the choice alone.
  private static final double SMOOTHING = 0.01;

  /// The most that random noise adds to the logarithm of a priority.
  private static final double MAX_NOISE = 1.5;

  /// The most that a buffer gains for each end that lines up with an end of the valley.
  private static final double MAX_FIT_BONUS = 1;

  private final SearchState state;
  private final Problem problem;
  private final SplittableRandom random;
  private final double[] activity;
  private final int[] candidateChanges;
  private final int[] lowest;
  private double[] priorities = {};
  private boolean usesActivity;
  private double fitBonus;

  BranchingHeuristic(SearchState state, SplittableRandom random) {
    this.state = state;
    this.problem = state.problem;
    this.random = random;
    activity = new double[problem.sections.count()];
    candidateChanges = new int[activity.length + 1];
    lowest = new int[problem.count];
  }

  /// Draws new priorities and weights for a new attempt.
  void restart() {
    priorities = PriorityRule.random(random).priorities(problem);
    double noise = random.nextDouble(0.2, MAX_NOISE);
    for (int buffer = 0; buffer < problem.count; buffer++) {
      priorities[buffer] =
          problem.isDuplicateOfPrevious(buffer)
              ? priorities[buffer - 1]
              : priorities[buffer] + noise * random.nextDouble();
    }
    usesActivity = random.nextBoolean();
    fitBonus = random.nextDouble(MAX_FIT_BONUS);
    for (int section = 0; section < activity.length; section++) {
      activity[section] *= ACTIVITY_DECAY;
    }
  }

  void bumpActivity(int section) {
    activity[section]++;
  }

  /// Returns a buffer whose floor is the lowest of all, or [#NONE] if all are placed. Of duplicate
  /// buffers it returns the first.
  int choose(long capacityBytes) {
    long level = Long.MAX_VALUE;
    int count = 0;
    for (int buffer = 0; buffer < problem.count; buffer++) {
      long floor = state.floors[buffer];
      if (floor <= level && !state.placed[buffer]) {
        count = floor < level ? 0 : count;
        level = floor;
        lowest[count++] = buffer;
      }
    }
    if (count <= 1) {
      return count == 0 ? NONE : lowest[0];
    }
    int section = tightestSection(count, capacityBytes - level, capacityBytes);
    int from = section;
    int to = section;
    for (int i = 0; i < count; i++) {
      if (spans(lowest[i], section)) {
        from = Math.min(from, problem.start[lowest[i]]);
        to = Math.max(to, problem.end[lowest[i]]);
      }
    }
    int best = NONE;
    double bestPriority = Double.NEGATIVE_INFINITY;
    for (int i = 0; i < count; i++) {
      int buffer = lowest[i];
      int alignedEnds =
          (problem.start[buffer] == from ? 1 : 0) + (problem.end[buffer] == to ? 1 : 0);
      double priority = priorities[buffer] + fitBonus * alignedEnds;
      if (spans(buffer, section) && priority > bestPriority) {
        best = buffer;
        bestPriority = priority;
      }
    }
    return best;
  }

  private int tightestSection(int count, long roomBytes, long capacityBytes) {
    int from = problem.start[lowest[0]];
    int to = from;
    for (int i = 0; i < count; i++) {
      candidateChanges[problem.start[lowest[i]]]++;
      candidateChanges[problem.end[lowest[i]]]--;
      to = Math.max(to, problem.end[lowest[i]]);
    }
    int tightest = from;
    double maxRisk = 0;
    int candidates = 0;
    for (int section = from; section < to; section++) {
      candidates += candidateChanges[section];
      if (candidates > 0) {
        double slackBytes = Math.max(0, roomBytes - state.unplacedBytes[section]);
        double risk =
            (usesActivity ? activity[section] + SMOOTHING : 1)
                / (candidates * (slackBytes + SMOOTHING * capacityBytes));
        if (risk > maxRisk) {
          tightest = section;
          maxRisk = risk;
        }
      }
    }
    Arrays.fill(candidateChanges, from, to + 1, 0);
    return tightest;
  }

  private boolean spans(int buffer, int section) {
    return problem.start[buffer] <= section && section < problem.end[buffer];
  }
}
