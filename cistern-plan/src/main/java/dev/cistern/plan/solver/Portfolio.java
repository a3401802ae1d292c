package dev.cistern.plan.solver;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.SplittableRandom;
import org.jspecify.annotations.Nullable;

/// One worker's methods for one subproblem, and the division of work among them. Not thread-safe.
///
/// The method that last lowered the peak gets the largest share.
final class Portfolio {
  /// The failed branches that the shortest attempt of a search may have.
  private static final int BASE_FAILURE_LIMIT = 100;

  /// How many times as much work the leading method gets as each of the others.
  private static final int LEADER_WEIGHT = 4;

  /// One way to improve a subproblem, and the work that it has had, divided by its weight.
  private static final class Method {
    private final Turn turn;
    private long turns;
    private double weightedWork;

    Method(Turn turn) {
      this.turn = turn;
    }
  }

  @FunctionalInterface
  private interface Turn {
    void take(long goalBytes, long length, WorkBudget budget);
  }

  private final Job job;
  private final Subproblem subproblem;
  private final SplittableRandom random;
  private final List<Method> methods = new ArrayList<>();
  private Method leader;
  private @Nullable BacktrackingSearch search;
  private @Nullable PairSearch pairSearch;

  /// A capacity that the columns are proven not to fit. It is set only where the columns cover more
  /// than the pieces, so the pieces may still fit, and [PairSearch] decides.
  private long columnsInfeasibleBytes = -1;

  Portfolio(Job job, Subproblem subproblem, SplittableRandom random) {
    this.job = job;
    this.subproblem = subproblem;
    this.random = random;
    IteratedSkyline skylines = new IteratedSkyline(subproblem, random);
    methods.add(new Method((goalBytes, _, budget) -> skylines.round(goalBytes, budget)));
    if (WindowSearch.appliesTo(subproblem.problem)) {
      methods.add(new Method(new WindowSearch(subproblem, random)::round));
    }
    if (Overlaps.areAffordable(subproblem.problem)) {
      methods.add(new Method(this::searchBelowBest));
      // A tight capacity prunes so well that the goal is often the easiest to reach.
      methods.add(new Method(this::searchAt));
    }
    leader = methods.getLast();
  }

  /// Gives one turn to the method with the least weighted work.
  void takeTurn(WorkBudget budget) {
    long goalBytes = job.goalBytes() - subproblem.base.topBytes();
    long peakBytes = subproblem.peakBytes();
    if (peakBytes <= goalBytes) {
      return;
    }
    Method method = Collections.min(methods, Comparator.comparingDouble(each -> each.weightedWork));
    long spentBefore = budget.spentUnits();
    method.turn.take(goalBytes, Luby.term(++method.turns), budget);
    budget.spend(1);
    method.weightedWork +=
        (double) (budget.spentUnits() - spentBefore) / (method.equals(leader) ? LEADER_WEIGHT : 1);
    if (subproblem.peakBytes() < peakBytes && !job.hasCapacity()) {
      leader = method;
    }
  }

  /// Aims below the best peak. Half of the attempts aim only one byte below, since a failure there
  /// proves the plan optimal.
  private void searchBelowBest(long goalBytes, long length, WorkBudget budget) {
    double fraction = Math.max(0, random.nextDouble(-1, 1));
    long peakBytes = subproblem.peakBytes();
    long stepBytes = 1 + (long) (fraction * fraction * (double) (peakBytes - goalBytes));
    searchAt(Math.max(goalBytes, peakBytes - stepBytes), length, budget);
  }

  private void searchAt(long capacityBytes, long length, WorkBudget budget) {
    Problem problem = subproblem.problem;
    if (capacityBytes > columnsInfeasibleBytes) {
      if (search == null) {
        search = new BacktrackingSearch(problem, subproblem.overlaps(), random);
      }
      SearchResult result = search.attempt(capacityBytes, BASE_FAILURE_LIMIT * length, budget);
      if (result instanceof SearchResult.Infeasible && !problem.exact) {
        columnsInfeasibleBytes = capacityBytes;
      } else {
        report(result, capacityBytes);
      }
    } else if (PairSearch.isAffordable(problem)) {
      if (pairSearch == null) {
        pairSearch = new PairSearch(problem, random);
      }
      report(
          pairSearch.attempt(capacityBytes, 10 * BASE_FAILURE_LIMIT * length, budget),
          capacityBytes);
    }
  }

  private void report(SearchResult result, long capacityBytes) {
    switch (result) {
      case SearchResult.Feasible(long[] offsets) -> subproblem.offer(offsets);
      case SearchResult.Infeasible(int[] witnesses) ->
          job.raiseBound(subproblem.bound(capacityBytes, witnesses));
      case SearchResult.Unknown() -> {}
    }
  }
}
