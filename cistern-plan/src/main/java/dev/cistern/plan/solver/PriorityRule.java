package dev.cistern.plan.solver;

import java.util.List;
import java.util.SplittableRandom;

/// A rule for which buffers go lower. A buffer's priority is a product of powers of its span, its
/// size and its relative load. No one rule suits every problem, so attempts vary the rule.
record PriorityRule(double spanPower, double sizePower, double loadPower) {
  static final PriorityRule AREA = new PriorityRule(1, 1, 0);

  /// A tiny power only breaks ties, and a huge one puts the busiest sections first.
  static final List<PriorityRule> ALL =
      List.of(
          AREA,
          new PriorityRule(1, 1e-6, 0),
          new PriorityRule(1, 1e-6, 8),
          new PriorityRule(1, 1, 1e4),
          new PriorityRule(1, 0.5, 4),
          new PriorityRule(1, 1e-6, 1e4),
          new PriorityRule(1e-6, 1, 0));

  static PriorityRule random(SplittableRandom random) {
    return ALL.get(random.nextInt(ALL.size()));
  }

  /// Returns the logarithm of each buffer's priority. `StrictMath` makes it equal on every machine.
  double[] priorities(Problem problem) {
    double[] priorities = new double[problem.count];
    for (int buffer = 0; buffer < problem.count; buffer++) {
      priorities[buffer] =
          spanPower * StrictMath.log(problem.end[buffer] - problem.start[buffer])
              + sizePower * StrictMath.log((double) problem.size[buffer])
              + loadPower * StrictMath.log(problem.relativeLoad[buffer]);
    }
    return priorities;
  }
}
