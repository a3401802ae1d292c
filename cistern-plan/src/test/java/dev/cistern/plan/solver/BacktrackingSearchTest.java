package dev.cistern.plan.solver;

import static dev.cistern.plan.Cases.lifetimes;
import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.plan.Cases;
import dev.cistern.plan.Cases.Feature;
import dev.cistern.plan.Plan;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

final class BacktrackingSearchTest {
  /// In a planner the first plan is often the best already, and would hide a search that prunes too
  /// much. Here each search is alone, with more buffers, and is checked against a search that
  /// shares no rule with it.
  @ParameterizedTest
  @MethodSource("dev.cistern.plan.Cases#featuresThatColumnsModel")
  void theTwoSearchesAgreeAtEveryCapacity(List<Feature> features) {
    for (int seed = 0; seed < Cases.SEEDS; seed++) {
      Problem problem =
          new Problem(
              Cases.small(new Random(seed), 10 + seed % 6, features).stream()
                  .filter(buffer -> !Piece.of(buffer).isEmpty())
                  .toList());
      BacktrackingSearch search =
          new BacktrackingSearch(problem, new Overlaps(problem), new SplittableRandom(seed));
      long capacity = LowerBound.of(problem.buffers, problem).bytes();
      SearchResult result = finish(search, capacity);
      while (result instanceof SearchResult.Infeasible(int[] witnesses)) {
        Problem core = new Problem(IntStream.of(witnesses).mapToObj(problem.buffers::get).toList());
        SearchResult second =
            new PairSearch(core, new SplittableRandom(seed))
                .attempt(capacity, 20_000, WorkBudget.unlimited());
        assertThat(second).as("%s", problem.buffers).isNotInstanceOf(SearchResult.Feasible.class);
        result = finish(search, ++capacity);
      }
      long[] offsets = ((SearchResult.Feasible) result).offsets();
      assertThat(Plan.of(lifetimes(problem.buffers), offsets).peakBytes()).isEqualTo(capacity);
    }
  }

  /// These need deep searches, in which one false nogood would rule out the few plans there are.
  @Test
  void aSearchFindsItsWayBackToAPerfectTiling() {
    for (int seed = 0; seed < Cases.SEEDS; seed++) {
      Problem problem = new Problem(Cases.tiling(new Random(seed), 16, 64));
      BacktrackingSearch search =
          new BacktrackingSearch(problem, new Overlaps(problem), new SplittableRandom(seed));
      assertThat(finish(search, 64)).as("seed %s", seed).isInstanceOf(SearchResult.Feasible.class);
    }
  }

  /// Short attempts, so that what one learns is used by the next.
  private static SearchResult finish(BacktrackingSearch search, long capacityBytes) {
    SearchResult result = new SearchResult.Unknown();
    for (int attempt = 1; result instanceof SearchResult.Unknown; attempt++) {
      result = search.attempt(capacityBytes, 5 * Luby.term(attempt), WorkBudget.unlimited());
    }
    return result;
  }
}
