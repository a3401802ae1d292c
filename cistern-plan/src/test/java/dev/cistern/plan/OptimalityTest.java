package dev.cistern.plan;

import static dev.cistern.plan.Cases.Feature.ALIGNMENTS;
import static dev.cistern.plan.Cases.Feature.FIXED_OFFSETS;
import static dev.cistern.plan.Cases.Feature.GAPS;
import static dev.cistern.plan.Cases.Feature.GAPS_THAT_KEEP_ANY_PART;
import static dev.cistern.plan.Cases.Feature.GAPS_THAT_KEEP_THE_START;
import static dev.cistern.plan.Cases.Feature.ONE_ALIGNMENT;
import static dev.cistern.plan.Cases.STEADY;
import static dev.cistern.plan.Cases.lifetimes;
import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.plan.Cases.Feature;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/// `-Dcistern.cases=N` runs more seeds.
final class OptimalityTest {
  private static final int CASES = Integer.getInteger("cistern.cases", 150);

  static Stream<List<Feature>> columns() {
    return Stream.of(
        List.of(),
        List.of(ONE_ALIGNMENT),
        List.of(ALIGNMENTS),
        List.of(FIXED_OFFSETS),
        List.of(GAPS, GAPS_THAT_KEEP_THE_START),
        List.of(ALIGNMENTS, GAPS, GAPS_THAT_KEEP_THE_START, FIXED_OFFSETS),
        List.of(ONE_ALIGNMENT, GAPS_THAT_KEEP_THE_START, FIXED_OFFSETS));
  }

  static Stream<List<Feature>> anyShapes() {
    return Stream.concat(
        columns(),
        Stream.of(
            List.of(GAPS_THAT_KEEP_ANY_PART),
            List.of(ALIGNMENTS, GAPS_THAT_KEEP_ANY_PART, GAPS, FIXED_OFFSETS)));
  }

  @ParameterizedTest
  @MethodSource("anyShapes")
  void theLowestPeakAndTheProofOfItMatchBruteForce(List<Feature> features) {
    for (int seed = 0; seed < CASES; seed++) {
      List<BufferLifetime> buffers = Cases.small(new Random(seed), 4 + seed % 4, features);
      int lowestPeak = BruteForce.lowestPeak(buffers);
      Plan plan = STEADY.plan(lifetimes(buffers));
      long[] offsets = buffers.stream().mapToLong(buffer -> plan.offset(buffer.id())).toArray();
      assertThat(BruteForce.areApart(buffers, offsets)).as("%s", buffers).isTrue();
      assertThat(plan.peakBytes()).as("%s", buffers).isEqualTo(lowestPeak);
      assertThat(plan.isOptimal()).as("%s", buffers).isTrue();

      Plan fitted = STEADY.capacity(lowestPeak).plan(lifetimes(buffers));
      assertThat(fitted.peakBytes()).as("%s", buffers).isEqualTo(lowestPeak);
      assertThat(fitted.obstacle()).isEmpty();
      if (lowestPeak > 0) {
        Plan refused = STEADY.capacity(lowestPeak - 1).plan(lifetimes(buffers));
        List<String> ids = refused.obstacle().orElseThrow().ids();
        List<BufferLifetime> named =
            buffers.stream().filter(buffer -> ids.contains(buffer.id())).toList();
        assertThat(BruteForce.fits(named, lowestPeak - 1)).as("%s", buffers).isFalse();
      }
    }
  }

  /// In a planner the first plan is often the best already, and would hide a search that prunes too
  /// much. Here each search is alone, with more buffers, and is held to one that shares no rule.
  @ParameterizedTest
  @MethodSource("columns")
  void theTwoSearchesAgreeAtEveryCapacity(List<Feature> features) {
    for (int seed = 0; seed < CASES; seed++) {
      Problem problem =
          new Problem(
              Cases.small(new Random(seed), 10 + seed % 6, features).stream()
                  .filter(buffer -> !Piece.of(buffer).isEmpty())
                  .toList());
      Search search = new Search(problem, new Overlaps(problem), new SplittableRandom(seed));
      long capacity = Bound.of(problem.buffers, problem).bytes();
      Verdict verdict = finish(search, capacity);
      while (verdict instanceof Verdict.Refuted(int[] culprits)) {
        Problem core = new Problem(IntStream.of(culprits).mapToObj(problem.buffers::get).toList());
        Verdict second =
            new PairSearch(core, new SplittableRandom(seed))
                .attempt(capacity, 20_000, Meter.unlimited());
        assertThat(second).as("%s", problem.buffers).isNotInstanceOf(Verdict.Fits.class);
        verdict = finish(search, ++capacity);
      }
      long[] offsets = ((Verdict.Fits) verdict).offsets();
      assertThat(Plan.of(lifetimes(problem.buffers), offsets).peakBytes()).isEqualTo(capacity);
    }
  }

  /// These need deep searches, in which one false lesson would rule out the few plans there are.
  @Test
  void aSearchFindsItsWayBackToAPerfectTiling() {
    for (int seed = 0; seed < CASES; seed++) {
      Problem problem = new Problem(Cases.tiling(new Random(seed), 16, 64));
      Search search = new Search(problem, new Overlaps(problem), new SplittableRandom(seed));
      assertThat(finish(search, 64)).as("seed %s", seed).isInstanceOf(Verdict.Fits.class);
    }
  }

  /// Short attempts, so that what one learns is used by the next.
  private static Verdict finish(Search search, long capacityBytes) {
    Verdict verdict = new Verdict.Open();
    for (int attempt = 1; verdict instanceof Verdict.Open; attempt++) {
      verdict = search.attempt(capacityBytes, 5 * Meter.luby(attempt), Meter.unlimited());
    }
    return verdict;
  }
}
