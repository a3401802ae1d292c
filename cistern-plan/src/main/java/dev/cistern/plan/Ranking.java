package dev.cistern.plan;

import java.util.List;
import java.util.SplittableRandom;

/// A rule for which buffers go lower: urgency is a product of powers of a buffer's span, its size
/// and its heat. No one rule suits every problem, so each attempt takes another.
record Ranking(double spanPower, double sizePower, double heatPower) {
  static final Ranking AREA = new Ranking(1, 1, 0);

  /// A tiny power only breaks ties, and a huge one puts the busiest sections first.
  static final List<Ranking> ALL =
      List.of(
          AREA,
          new Ranking(1, 1e-6, 0),
          new Ranking(1, 1e-6, 8),
          new Ranking(1, 1, 1e4),
          new Ranking(1, 0.5, 4),
          new Ranking(1, 1e-6, 1e4),
          new Ranking(1e-6, 1, 0));

  static Ranking random(SplittableRandom random) {
    return ALL.get(random.nextInt(ALL.size()));
  }

  /// Returns the logarithm of each buffer's urgency. `StrictMath` keeps it the same on any machine.
  double[] urgencies(Problem problem) {
    double[] urgencies = new double[problem.count];
    for (int buffer = 0; buffer < problem.count; buffer++) {
      urgencies[buffer] =
          spanPower * StrictMath.log(problem.end[buffer] - problem.start[buffer])
              + sizePower * StrictMath.log((double) problem.size[buffer])
              + heatPower * StrictMath.log(problem.heat[buffer]);
    }
    return urgencies;
  }
}
