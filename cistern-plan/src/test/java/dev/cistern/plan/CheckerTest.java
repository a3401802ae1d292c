package dev.cistern.plan;

import static dev.cistern.plan.Cases.lifetimes;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.cistern.plan.Cases.Feature;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

final class CheckerTest {
  @Test
  void randomOffsetsPassExactlyWhenNoByteIsHeldTwice() {
    int passed = 0;
    for (int seed = 0; seed < 3000; seed++) {
      Random random = new Random(seed);
      List<BufferLifetime> buffers =
          Cases.small(random, 8, List.of(Feature.GAPS, Feature.GAPS_THAT_KEEP_ANY_PART));
      long[] offsets = random.longs(buffers.size(), 0, 24).toArray();
      boolean passes = catchThrowable(() -> Plan.of(lifetimes(buffers), offsets)) == null;
      assertThat(passes).as("seed %s", seed).isEqualTo(BruteForce.areApart(buffers, offsets));
      passed += passes ? 1 : 0;
    }
    assertThat(passed).isBetween(500, 2500);
  }

  @ParameterizedTest
  @CsvSource({"-8, 16", "4, 16", "0, 24", "9223372036854775800, 16"})
  void anOffsetMustSuitItsBuffer(long alignedOffset, long fixedOffset) {
    Lifetimes lifetimes =
        lifetimes(
            BufferLifetime.of("a", 0, 1, 8).aligned(8),
            BufferLifetime.of("b", 0, 1, 8).fixedAt(16));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Plan.of(lifetimes, alignedOffset, fixedOffset))
        .withMessageContaining("does not suit");
  }

  @Test
  void everyBufferNeedsAnOffset() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Plan.of(lifetimes(BufferLifetime.of("a", 0, 1, 8))))
        .withMessage("There are 0 offsets for 1 buffers");
  }

  @Test
  void aPlanFromElsewhereGetsItsFiguresAndKeepsItsOwnOffsets() {
    long[] offsets = {0, 16};
    Plan plan =
        Plan.of(
            lifetimes(BufferLifetime.of("a", 0, 2, 8), BufferLifetime.of("b", 1, 3, 4)), offsets);
    offsets[1] = 0;
    assertThat(plan.offset("b")).isEqualTo(16);
    assertThat(plan.peakBytes()).isEqualTo(20);
    assertThat(plan.lowerBoundBytes()).isEqualTo(12);
    assertThat(plan.isOptimal()).isFalse();
  }
}
