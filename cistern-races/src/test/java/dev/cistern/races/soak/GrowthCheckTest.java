package dev.cistern.races.soak;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.SplittableRandom;
import java.util.function.BiFunction;
import java.util.function.IntToLongFunction;
import org.junit.jupiter.api.Test;

/** Gives the rule the readings of runs too long to make in a test. */
final class GrowthCheckTest {
  private static final long KIB = 1 << 10;
  private static final long MIB = 1 << 20;
  private static final int LONG_SECONDS = 1200;

  @Test
  void aSlowLeakFailsALongRun() {
    assertThat(isFlat(GrowthCheck::ofHeap, LONG_SECONDS, second -> 2 * KIB * second)).isFalse();
    assertThat(isFlat(GrowthCheck::ofResidentMemory, LONG_SECONDS, second -> 16 * KIB * second))
        .isFalse();
  }

  @Test
  void warmUpAndSpikesAreNoLeak() {
    SplittableRandom random = new SplittableRandom(1);
    IntToLongFunction bytes = second -> Math.min(second, 200) * MIB + random.nextLong(64 * MIB);
    assertThat(isFlat(GrowthCheck::ofResidentMemory, LONG_SECONDS, bytes)).isTrue();
  }

  @Test
  void aShortRunMaySettleButNotLeakFast() {
    assertThat(isFlat(GrowthCheck::ofResidentMemory, 20, second -> 2 * MIB * second)).isTrue();
    assertThat(isFlat(GrowthCheck::ofResidentMemory, 20, second -> 8 * MIB * second)).isFalse();
  }

  private static boolean isFlat(
      BiFunction<Duration, Integer, GrowthCheck> rule, int seconds, IntToLongFunction bytesAt) {
    GrowthCheck flatness = rule.apply(Duration.ofSeconds(seconds), seconds);
    for (int second = 0; second < seconds; second++) {
      flatness.add(bytesAt.applyAsLong(second));
    }
    return flatness.isFlat();
  }
}
