package dev.cistern.plan;

import static dev.cistern.plan.Cases.Feature.ALIGNMENTS;
import static dev.cistern.plan.Cases.Feature.FIXED_OFFSETS;
import static dev.cistern.plan.Cases.Feature.GAPS;
import static dev.cistern.plan.Cases.Feature.GAPS_THAT_KEEP_ANY_PART;
import static dev.cistern.plan.Cases.STEADY;
import static dev.cistern.plan.Cases.lifetimes;
import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.plan.Cases.Feature;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

final class OptimalityTest {
  static Stream<List<Feature>> anyShapes() {
    return Stream.concat(
        Cases.featuresThatColumnsModel(),
        Stream.of(
            List.of(GAPS_THAT_KEEP_ANY_PART),
            List.of(ALIGNMENTS, GAPS_THAT_KEEP_ANY_PART, GAPS, FIXED_OFFSETS)));
  }

  @ParameterizedTest
  @MethodSource("anyShapes")
  void theLowestPeakAndTheProofOfItMatchBruteForce(List<Feature> features) {
    for (int seed = 0; seed < Cases.SEEDS; seed++) {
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
}
