package dev.cistern.spark;

import static dev.cistern.spark.Sparks.MIB;
import static dev.cistern.spark.Sparks.check;
import static dev.cistern.spark.Sparks.written;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.codahale.metrics.MetricRegistry;
import dev.cistern.cuda.CudaException;
import dev.cistern.cuda.DriverDouble;
import dev.cistern.spill.Spillable;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.resource.ResourceInformation;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

/** A local Spark assigns no GPU, so these give one to an executor of their own. */
final class GpuTest extends Rig {
  @RegisterExtension final DriverDouble driver = DriverDouble.installed();
  private final MetricRegistry metrics = new MetricRegistry();

  @BeforeAll
  static void startSpark(@TempDir Path folder) {
    startSpark(
        folder, Map.of("spark.cistern.gpu.limit", "4m", "spark.cistern.gpu.resource", "card"));
  }

  @Test
  void withoutOneThereIsNone() throws Exception {
    run(task -> assertThat(task.gpu()).isEmpty());
  }

  @Test
  void dataGoesFromTheAssignedDeviceToSparksMemoryAndThenToDisk() throws Exception {
    runOn(
        "1",
        task -> {
          CisternTask.Gpu gpu = task.gpu().orElseThrow();
          assertThat(gpu.device().ordinal()).isOne();
          List<Spillable> pieces = written(gpu.store(), 40);
          assertThat(gpu.store().stats().residentBytes()).containsExactly(4 * MIB, OFF_HEAP_BYTES);
          assertThat(Sparks.offHeapUsedBytes()).isEqualTo(OFF_HEAP_BYTES);
          assertThat(metrics.getGauges().get("gpuLiveBytes").getValue()).isEqualTo(4 * MIB);
          assertThat(metrics.getGauges().get("gpuHeldBytes").getValue()).isEqualTo(4 * MIB);
          assertThat(driver.get("used_bytes[1]")).isEqualTo(4 * MIB);
          assertThat(driver.get("used_bytes[0]")).isZero();
          try (Operator operator = new Operator(false)) {
            assertThat(operator.acquireMemory(30 * MIB)).isEqualTo(30 * MIB);
            check(pieces);
          }
        });
    assertThat(driver.get("used_bytes[1]")).isZero();
  }

  @Test
  void anAddressThatIsNoDeviceIsAnError() throws Exception {
    runOn(
        "GPU-5f2c",
        task ->
            assertThatIllegalStateException()
                .isThrownBy(task::gpu)
                .withMessageContaining("\"GPU-5f2c\", which is not the number"));
    runOn("7", task -> assertThrows(CudaException.class, task::gpu));
  }

  private void runOn(String address, Work work) throws Exception {
    metrics.removeMatching((_, _) -> true);
    run(
        _ -> {
          ExecutorMemory executor =
              new ExecutorMemory(
                  Settings.from(SparkEnv.get().conf()),
                  SparkEnv.get(),
                  Map.of("card", new ResourceInformation("card", new String[] {address})),
                  metrics);
          CisternTask task = executor.begin(TaskContext.get());
          try {
            work.run(task);
          } finally {
            task.end();
            executor.close();
          }
        });
  }
}
