package dev.cistern.spark;

import static dev.cistern.spark.Sparks.MIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.nio.file.Path;
import java.util.List;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkException;
import org.apache.spark.api.java.JavaSparkContext;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

final class SettingsTest {
  @TempDir Path folder;

  private SparkConf conf() {
    return Sparks.conf("local[1]", 64 * MIB, folder);
  }

  @ParameterizedTest
  @CsvSource({
    "spark.cistern.host.limit, 1.5g, not a size",
    "spark.cistern.task.limit, -1, not a size",
    "spark.cistern.disk.limit, 99999999999t, not a size",
    "spark.cistern.gpu.limit, '', not a size",
    "spark.cistern.eviction, fifo, Give lru",
    "spark.cistern.hostLimit, 1g, It has spark.cistern.host.limit",
    "spark.memory.offHeap.enabled, false, charged to Spark's off-heap memory",
    "spark.memory.offHeap.size, 0, charged to Spark's off-heap memory"
  })
  void aMistakeIsNamedWithItsRemedy(String key, String value, String words) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Settings.from(conf().set(key, value)))
        .withMessageContainingAll(key, words);
  }

  @Test
  void theHostLimitIsAtMostSparksOffHeapMemory() {
    assertThat(Settings.from(conf()).hostLimitBytes()).isEqualTo(64 * MIB);
    assertThat(Settings.from(conf().set("spark.cistern.host.limit", "1g")).hostLimitBytes())
        .isEqualTo(64 * MIB);
  }

  @Test
  void aMistakeStopsTheDriver() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> new JavaSparkContext(conf().set("spark.cistern.limit", "1g")).close())
        .withMessageContaining("no setting spark.cistern.limit");
  }

  @Test
  void withoutThePluginATaskIsToldWhatToSet() {
    try (JavaSparkContext spark = new JavaSparkContext(conf().remove("spark.plugins"))) {
      assertThat(
              assertThrows(
                  SparkException.class,
                  () -> spark.parallelize(List.of(1), 1).foreach(_ -> CisternTask.current())))
          .hasMessageContaining("Add dev.cistern.spark.CisternPlugin to spark.plugins");
    }
  }
}
