package dev.cistern.arrow;

import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.spill.SpillStats.Step;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Comparator;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VarBinaryVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.junit.jupiter.api.Test;

/** A merge sort whose runs, and whose result, are stored batches. */
final class ExternalSortTest extends Rig {
  private static final int BATCH_ROWS = 1024;
  private static final int RUN_ROWS = 16 * BATCH_ROWS;
  private static final int RUNS = 20;

  @Test
  void tenTimesTheLimitIsSorted() {
    long[] keys = new SplittableRandom(1).longs((long) RUNS * RUN_ROWS).toArray();
    PriorityQueue<Run> runs = new PriorityQueue<>(Comparator.comparingLong(Run::key));
    for (int start = 0; start < keys.length; start += RUN_ROWS) {
      Run run = new Run();
      IntStream.range(start, start + RUN_ROWS)
          .mapToLong(index -> keys[index])
          .sorted()
          .forEach(key -> run.append(key, payloadOf(key)));
      run.advance();
      runs.add(run);
    }
    assertThat(store.stats().liveBytes()).isGreaterThanOrEqualTo(10 * LIMIT_BYTES);

    Run sorted = new Run();
    for (Run least = runs.poll(); least != null; least = runs.poll()) {
      sorted.append(least.key(), least.payload());
      if (least.advance()) {
        runs.add(least);
      }
    }

    Arrays.sort(keys);
    for (long key : keys) {
      if (!sorted.advance()
          || sorted.key() != key
          || !Arrays.equals(sorted.payload(), payloadOf(key))) {
        throw new AssertionError("The row of " + key + " is missing or wrong.");
      }
    }
    assertThat(sorted.advance()).isFalse();
    assertThat(pool.stats().peakHeldBytes()).isLessThanOrEqualTo(LIMIT_BYTES);
    assertThat(store.stats().bytes(Step.DISK_READ)).isGreaterThan(16 * LIMIT_BYTES);
    assertThat(store.stats().spillables()).isZero();
  }

  private static byte[] payloadOf(long key) {
    int length = 192 + Math.floorMod(key, 128);
    return ByteBuffer.allocate(length).putLong(0, key).putLong(length - 8, ~key).array();
  }

  /** Rows that are appended in whole batches, and then read once. */
  private final class Run {
    private final Queue<SpillableBatch> batches = new ArrayDeque<>();
    private VectorSchemaRoot current;
    private int row;

    void append(long key, byte[] payload) {
      if (current == null) {
        current =
            VectorSchemaRoot.of(
                new BigIntVector("key", arrow), new VarBinaryVector("payload", arrow));
      }
      ((BigIntVector) current.getVector(0)).setSafe(row, key);
      ((VarBinaryVector) current.getVector(1)).setSafe(row, payload);
      if (++row == BATCH_ROWS) {
        current.setRowCount(row);
        batches.add(SpillableBatch.copyOf(current, store));
        closeCurrent();
      }
    }

    boolean advance() {
      if (current != null && ++row == BATCH_ROWS) {
        closeCurrent();
      }
      if (current == null && !batches.isEmpty()) {
        try (SpillableBatch next = batches.remove()) {
          current = next.read(arrow);
        }
      }
      return current != null;
    }

    long key() {
      return ((BigIntVector) current.getVector(0)).get(row);
    }

    byte[] payload() {
      return ((VarBinaryVector) current.getVector(1)).get(row);
    }

    private void closeCurrent() {
      current.close();
      current = null;
      row = 0;
    }
  }
}
