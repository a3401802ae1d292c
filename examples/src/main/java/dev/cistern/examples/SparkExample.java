package dev.cistern.examples;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.cistern.Lease;
import dev.cistern.spark.CisternTask;
import dev.cistern.spill.SpillStore;
import dev.cistern.spill.Spillable;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/// Runs four tasks that each keep 64 MiB, in 16 MiB of Spark's off-heap memory.
final class SparkExample {
  void main() {
    SparkConf conf =
        new SparkConf()
            .set("spark.plugins", "dev.cistern.spark.CisternPlugin")
            .set("spark.memory.offHeap.enabled", "true")
            .set("spark.memory.offHeap.size", "16m")
            .set("spark.cistern.disk.limit", "1g")
            .set("spark.driver.host", "127.0.0.1")
            .set("spark.driver.bindAddress", "127.0.0.1")
            .set("spark.ui.enabled", "false");
    try (JavaSparkContext spark = new JavaSparkContext("local[2]", "cistern-example", conf)) {
      List<Long> sums =
          spark.parallelize(List.of(1L, 2L, 3L, 4L), 4).map(SparkExample::sumOfTiles).collect();
      IO.println("Sums " + sums);
    }
  }

  private static long sumOfTiles(long number) {
    SpillStore store = CisternTask.current().store(); // ends with the task, and its data too
    List<Spillable> tiles = Stream.generate(() -> store.allocate(1 << 20)).limit(64).toList();
    for (Spillable tile : tiles) {
      try (Lease lease = tile.write()) {
        lease.segment().set(JAVA_LONG, 0, number);
      }
    }
    long sum = 0;
    for (Spillable tile : tiles) {
      try (Lease lease = tile.read()) {
        sum += lease.segment().get(JAVA_LONG, 0);
      }
    }
    return sum;
  }
}
