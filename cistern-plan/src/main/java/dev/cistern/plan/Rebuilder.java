package dev.cistern.plan;

import java.util.Arrays;
import java.util.SplittableRandom;

/// Builds skylines again and again, each time with more urgency where the last one stuck out. It
/// proves nothing, but a round takes about O(n log n), so it suits a problem of any size. Not
/// thread-safe.
final class Rebuilder {
  /// The shortest run of rounds that starts from one ranking.
  private static final int ROUNDS = 12;

  private final Part part;
  private final Problem problem;
  private final SplittableRandom random;
  private final Skyline skyline;

  /// By section: how many before it have a buffer that sticks out.
  private final int[] crowdedBefore;

  private double[] urgencies = {};
  private long runs;
  private long roundsLeft;
  private long runPeakBytes;
  private boolean blamesNeighbours;
  private double strength;

  Rebuilder(Part part, SplittableRandom random) {
    this.part = part;
    this.problem = part.problem;
    this.random = random;
    skyline = new Skyline(problem);
    crowdedBefore = new int[problem.sections.count() + 1];
  }

  /// Builds one plan and offers it to the part.
  void round(long goalBytes, Meter meter) {
    if (roundsLeft-- == 0) {
      startRun();
    }
    long[] offsets = skyline.build(urgencies, meter);
    if (offsets != null) {
      part.offer(offsets);
      runPeakBytes = Math.min(runPeakBytes, problem.peakBytes(offsets));
      blame(offsets, goalBytes + (runPeakBytes - goalBytes) / 2);
    }
  }

  /// Each ranking is first tried as it is, since one of them is often enough.
  private void startRun() {
    long laterRuns = ++runs - Ranking.ALL.size();
    boolean isTrial = laterRuns < 0;
    urgencies = (isTrial ? Ranking.ALL.get((int) runs) : Ranking.random(random)).urgencies(problem);
    roundsLeft = isTrial ? 0 : ROUNDS * Meter.luby(laterRuns + 1);
    runPeakBytes = Long.MAX_VALUE;
    blamesNeighbours = random.nextInt(3) > 0;
    strength = random.nextDouble(0.2, 1.5);
  }

  /// Raises the urgency of the buffers above a level, or of all that share a section with one.
  private void blame(long[] offsets, long level) {
    Arrays.fill(crowdedBefore, 0);
    for (int buffer = 0; buffer < problem.count; buffer++) {
      if (offsets[buffer] + problem.size[buffer] > level) {
        crowdedBefore[problem.start[buffer]]++;
        crowdedBefore[problem.end[buffer]]--;
      }
    }
    int stickingOut = 0;
    int crowded = 0;
    for (int section = 0; section < crowdedBefore.length; section++) {
      stickingOut += crowdedBefore[section];
      crowdedBefore[section] = crowded;
      crowded += Integer.signum(stickingOut);
    }
    for (int buffer = 0; buffer < problem.count; buffer++) {
      if (blamesNeighbours
          ? crowdedBefore[problem.end[buffer]] > crowdedBefore[problem.start[buffer]]
          : offsets[buffer] + problem.size[buffer] > level) {
        urgencies[buffer] += strength * random.nextDouble();
      }
    }
  }
}
