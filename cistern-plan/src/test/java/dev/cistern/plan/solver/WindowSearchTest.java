package dev.cistern.plan.solver;

import static dev.cistern.plan.Cases.lifetimes;
import static dev.cistern.plan.Cases.withEveryFeature;
import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.plan.Plan;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

final class WindowSearchTest {
  @Test
  void searchingWindowsLowersALongPlanAndKeepsItValid() {
    Problem problem =
        new Problem(
            withEveryFeature(5000).stream().filter(buffer -> !Piece.of(buffer).isEmpty()).toList());
    Subproblem subproblem = new Subproblem(problem, Subproblem.Base.EMPTY);
    long firstPeakBytes = subproblem.peakBytes();
    WindowSearch search = new WindowSearch(subproblem, new SplittableRandom(1));
    for (int round = 0; round < 20; round++) {
      search.round(LowerBound.of(problem.buffers, problem).bytes(), 1, WorkBudget.unlimited());
    }
    assertThat(Plan.of(lifetimes(problem.buffers), subproblem.offsets()).peakBytes())
        .isLessThan(firstPeakBytes);
  }
}
