package dev.cistern.trace;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Comparator;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class LongColumnTest {
  @Test
  void itHoldsWhatAnArrayWouldAcrossItsChunks() {
    Random random = new Random(1);
    long[] model = new long[300_000];
    LongColumn column = new LongColumn();
    for (int step = 0; step < model.length; step++) {
      int index = random.nextInt(model.length);
      model[index] = random.nextInt(4) == 0 ? 0 : random.nextLong() >> random.nextInt(64);
      column.set(index, model[index]);
    }
    assertThat(IntStream.range(0, model.length).mapToLong(column::get).toArray()).isEqualTo(model);
  }

  @Test
  void itsSortIsStable() {
    long[] keys = new Random(2).longs(5000, -40, 40).map(key -> key << 56).toArray();
    int[] indexes = IntStream.range(0, keys.length).map(index -> keys.length - 1 - index).toArray();
    assertThat(LongColumn.sorted(indexes, index -> keys[index]))
        .isEqualTo(
            IntStream.of(indexes)
                .boxed()
                .sorted(Comparator.comparingLong(index -> keys[index]))
                .mapToInt(index -> index)
                .toArray());
  }
}
