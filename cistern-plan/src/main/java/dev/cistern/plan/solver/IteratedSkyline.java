package dev.cistern.plan.solver;

import java.util.Arrays;
import java.util.SplittableRandom;

/// Builds skylines repeatedly, each time raising the priority of the buffers where the last skyline
/// was too high. It proves no bound, but a round takes about O(n log n), so it suits a problem of
/// any size. Not thread-safe.
final class IteratedSkyline {
  /// The rounds in the shortest run. Each run starts afresh from one priority rule.
  private static final int BASE_ROUNDS = 12;

  private final Subproblem subproblem;
  private final Problem problem;
  private final SplittableRandom random;
  private final Skyline skyline;

  /// By section: how many earlier sections have a buffer that ends above the target level.
  private final int[] overflowsBefore;

  private double[] priorities = {};
  private long runs;
  private long roundsLeft;
  private long runPeakBytes;
  private boolean boostsNeighbours;
  private double maxBoost;

  IteratedSkyline(Subproblem subproblem, SplittableRandom random) {
    this.subproblem = subproblem;
    this.problem = subproblem.problem;
    this.random = random;
    skyline = new Skyline(problem);
    overflowsBefore = new int[problem.sections.count() + 1];
  }

  /// Builds one plan and offers it to the subproblem.
  void round(long goalBytes, WorkBudget budget) {
    if (roundsLeft-- == 0) {
      startRun();
    }
    long[] offsets = skyline.build(priorities, budget);
    if (offsets != null) {
      subproblem.offer(offsets);
      runPeakBytes = Math.min(runPeakBytes, problem.peakBytes(offsets));
      boostPriorities(offsets, goalBytes + (runPeakBytes - goalBytes) / 2);
    }
  }

  /// The first runs try each rule once, unadjusted, since one of the rules is often enough.
  private void startRun() {
    long laterRuns = ++runs - PriorityRule.ALL.size();
    boolean isTrial = laterRuns < 0;
    priorities =
        (isTrial ? PriorityRule.ALL.get((int) runs) : PriorityRule.random(random))
            .priorities(problem);
    roundsLeft = isTrial ? 0 : BASE_ROUNDS * Luby.term(laterRuns + 1);
    runPeakBytes = Long.MAX_VALUE;
    boostsNeighbours = random.nextInt(3) > 0;
    maxBoost = random.nextDouble(0.2, 1.5);
  }

  /// Raises the priority of the buffers that end above `level`. Some runs also raise the priority
  /// of every buffer that shares a section with one of those.
  private void boostPriorities(long[] offsets, long level) {
    Arrays.fill(overflowsBefore, 0);
    for (int buffer = 0; buffer < problem.count; buffer++) {
      if (offsets[buffer] + problem.size[buffer] > level) {
        overflowsBefore[problem.start[buffer]]++;
        overflowsBefore[problem.end[buffer]]--;
      }
    }
    int buffersAbove = 0;
    int overflows = 0;
    for (int section = 0; section < overflowsBefore.length; section++) {
      buffersAbove += overflowsBefore[section];
      overflowsBefore[section] = overflows;
      overflows += Integer.signum(buffersAbove);
    }
    for (int buffer = 0; buffer < problem.count; buffer++) {
      if (boostsNeighbours
          ? overflowsBefore[problem.end[buffer]] > overflowsBefore[problem.start[buffer]]
          : offsets[buffer] + problem.size[buffer] > level) {
        priorities[buffer] += maxBoost * random.nextDouble();
      }
    }
  }
}
