package dev.cistern.cli.device;

import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.MemoryBuffer;
import dev.cistern.cli.Outcome;
import dev.cistern.cli.Recording;
import dev.cistern.cuda.Cuda;
import dev.cistern.cuda.DriverDouble;
import dev.cistern.pool.MemoryPool;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/// The commands on the driver's double, which runs the kernels' source on the host.
class CudaCommandsTest {
  @RegisterExtension final DriverDouble driver = DriverDouble.installed();

  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(longs = {2 << 20, 5_000_000})
  void theDemoMultipliesOnTheGpuAndSpillsThroughEveryTier(long limitBytes) {
    long launches = driver.get("cuLaunchKernel");
    Outcome outcome =
        Outcome.of(
            "demo", "--device", "cuda:1", "--limit", limitBytes, "--spill-dir", folder, "--json");
    assertThat(outcome.figure("peakHeldBytes")).isBetween(limitBytes / 2, limitBytes);
    assertThat(outcome.figure("spilledBytes")).isGreaterThan(limitBytes);
    assertThat(driver.get("cuLaunchKernel")).isGreaterThan(launches + 100);
    assertThat(driver.get("used_bytes[1]")).isZero();
  }

  @ParameterizedTest
  @ValueSource(strings = {"auto", "buddy", "slabs", "regions", "pass-through"})
  void aReplayIsStampedAndChecked(String strategy) throws IOException {
    Path file = Recording.random(1).writeIn(folder);
    Outcome outcome =
        Outcome.of("replay", file, "--device", "cuda:0", "--strategy", strategy, "--json");
    assertThat(outcome.json().required("checked").booleanValue()).isTrue();
    assertThat(outcome.figure("allocations")).isEqualTo(600);
    assertThat(driver.get("used_bytes[0]")).isZero();
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 9, 3584, 3585, 4096, 20_001})
  void theKernelStampsWhatTheHostWouldAndSeesAChange(int byteSize) {
    try (MemoryPool pool = MemoryPool.builder(Cuda.memory(0)).build();
        MemoryBuffer whole = pool.allocate(2 << 20);
        MemoryBuffer buffer = whole.slice(512, byteSize);
        MemoryBuffer last = buffer.slice(byteSize - 1, 1);
        Arena arena = Arena.ofConfined();
        Stamper stamper = new CudaStamper(Cuda.device(0))) {
      stamper.write(buffer, 7);
      assertThat(stamper.findCorruption(buffer, 7)).isEqualTo(Stamps.INTACT);
      MemorySegment copy = arena.allocate(512 + byteSize, 4096).asSlice(512);
      buffer.copyTo(copy);
      assertThat(Stamps.firstCorrupted(copy, 7)).isEqualTo(Stamps.INTACT);
      last.fill((byte) ~copy.asByteBuffer().get(byteSize - 1));
      assertThat(stamper.findCorruption(buffer, 7)).isEqualTo((byteSize - 1) & -8);
    }
  }

  @Test
  void whatDoesNotFitOrExistOrWorkIsOneLine() throws IOException {
    Path file = new Recording().allocate(1000).allocate(9L << 30).writeIn(folder);
    Outcome.of("replay", file, "--device", "cuda:0").assertFailed(1, "Event 1", "cuda:0");
    Outcome.of("demo", "--device", "cuda:0", "--limit", "1M").assertFailed(1, "Cannot allocate");
    Outcome.of("demo", "--device", "cuda:2").assertFailed(2, "CUDA_ERROR_INVALID_DEVICE", "cuda:1");
    driver.fail("cuLaunchKernel", 1, 719);
    Outcome.of("replay", file, "--device", "cuda:0").assertFailed(3, "cuLaunchKernel", "restart");
    assertThat(driver.get("used_bytes[0]")).isZero();
  }

  @Test
  void devicesListsEveryGpu() {
    assertThat(Outcome.of("devices").out())
        .containsPattern("cuda:1 +Test double 1, .*8 GiB, in pages of 2 MiB");
    assertThat(
            Outcome.of("devices", "--json").json().required("devices").findValuesAsString("device"))
        .startsWith("host", "dry", "cuda:0", "cuda:1");
  }
}
