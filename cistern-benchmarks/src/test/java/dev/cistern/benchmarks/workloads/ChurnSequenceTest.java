package dev.cistern.benchmarks.workloads;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.withinPercentage;

import java.util.Arrays;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ChurnSequenceTest {
  @Test
  void sizesAreLogUniformAndSlotsUniform() {
    ChurnSequence steps = new ChurnSequence(1, 1000, 64, 1 << 20);
    int[] byOctave = new int[14];
    int[] bySlot = new int[1000];
    for (int index = 0; index < ChurnSequence.COUNT; index++) {
      int step = steps.at(index);
      byOctave[31 - Integer.numberOfLeadingZeros(steps.byteSize(step) / 64)]++;
      bySlot[steps.slot(step)]++;
    }
    for (int count : byOctave) {
      assertThat(count).isCloseTo(ChurnSequence.COUNT / byOctave.length, withinPercentage(1));
    }
    for (int count : bySlot) {
      assertThat(count).isCloseTo(ChurnSequence.COUNT / bySlot.length, withinPercentage(10));
    }
  }

  @Test
  void theSeedDecidesTheSequence() {
    assertThat(Arrays.equals(sequence(1), sequence(1))).isTrue();
    assertThat(Arrays.equals(sequence(1), sequence(2))).isFalse();
  }

  @Test
  void aStepThatWouldNotFitIsRefused() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> new ChurnSequence(1, 1_000_000, 64, 1 << 20));
  }

  private static int[] sequence(long seed) {
    return IntStream.range(0, ChurnSequence.COUNT)
        .map(new ChurnSequence(seed, 1024, 64, 1 << 20)::at)
        .toArray();
  }
}
