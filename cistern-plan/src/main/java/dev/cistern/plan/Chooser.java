package dev.cistern.plan;

import java.util.Arrays;
import java.util.SplittableRandom;

/// Picks the buffer that a search places next. Its choices decide how soon the search ends, but not
/// how. Not thread-safe.
///
/// On the lowest level that is open, it takes the section most likely to fail: little room to
/// spare, few buffers that could fill it, and many failures lately. There it takes the most urgent.
final class Chooser {
  static final int NONE = -1;

  /// How much of a section's blame is left after each restart.
  private static final double MEMORY = 0.95;

  /// Keeps a section with no blame or no room to spare from outweighing all else.
  private static final double SOFTENING = 0.01;

  /// The most that chance, or an end that is flush with the valley, adds to an urgency's logarithm.
  private static final double MAX_NOISE = 1.5;

  private static final double MAX_FIT_BONUS = 1;

  private final Board board;
  private final Problem problem;
  private final SplittableRandom random;
  private final double[] blame;
  private final int[] candidateChanges;
  private final int[] lowest;
  private double[] urgencies = {};
  private boolean heedsBlame;
  private double fitBonus;

  Chooser(Board board, SplittableRandom random) {
    this.board = board;
    this.problem = board.problem;
    this.random = random;
    blame = new double[problem.sections.count()];
    candidateChanges = new int[blame.length + 1];
    lowest = new int[problem.count];
  }

  /// Takes new tastes for a new attempt.
  void restart() {
    urgencies = Ranking.random(random).urgencies(problem);
    double noise = random.nextDouble(0.2, MAX_NOISE);
    for (int buffer = 0; buffer < problem.count; buffer++) {
      urgencies[buffer] =
          problem.isTwinOfPrevious(buffer)
              ? urgencies[buffer - 1]
              : urgencies[buffer] + noise * random.nextDouble();
    }
    heedsBlame = random.nextBoolean();
    fitBonus = random.nextDouble(MAX_FIT_BONUS);
    for (int section = 0; section < blame.length; section++) {
      blame[section] *= MEMORY;
    }
  }

  void blame(int section) {
    blame[section]++;
  }

  /// Returns a buffer whose floor is the lowest of all, or [#NONE] if all are placed. Of twins it
  /// returns the first.
  int choose(long capacityBytes) {
    long level = Long.MAX_VALUE;
    int count = 0;
    for (int buffer = 0; buffer < problem.count; buffer++) {
      long floor = board.floors[buffer];
      if (floor <= level && !board.placed[buffer]) {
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
    double bestUrgency = Double.NEGATIVE_INFINITY;
    for (int i = 0; i < count; i++) {
      int buffer = lowest[i];
      int flushEnds = (problem.start[buffer] == from ? 1 : 0) + (problem.end[buffer] == to ? 1 : 0);
      double urgency = urgencies[buffer] + fitBonus * flushEnds;
      if (spans(buffer, section) && urgency > bestUrgency) {
        best = buffer;
        bestUrgency = urgency;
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
    double mostRisk = 0;
    int candidates = 0;
    for (int section = from; section < to; section++) {
      candidates += candidateChanges[section];
      if (candidates > 0) {
        double spare = Math.max(0, roomBytes - board.waitingBytes[section]);
        double risk =
            (heedsBlame ? blame[section] + SOFTENING : 1)
                / (candidates * (spare + SOFTENING * capacityBytes));
        if (risk > mostRisk) {
          tightest = section;
          mostRisk = risk;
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
