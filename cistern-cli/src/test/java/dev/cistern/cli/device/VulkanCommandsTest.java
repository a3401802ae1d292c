package dev.cistern.cli.device;

import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.MemoryBuffer;
import dev.cistern.cli.Outcome;
import dev.cistern.cli.Placement;
import dev.cistern.cli.Recording;
import dev.cistern.pool.MemoryPool;
import dev.cistern.vulkan.RealDriver;
import java.io.File;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/// The commands on the real driver, and without one.
class VulkanCommandsTest {
  @TempDir Path folder;

  @Test
  void withNoLoaderTheCommandsSayWhatToInstall() throws Exception {
    ProcessBuilder devices = Outcome.command("-Dorg.lwjgl.vulkan.libname=libabsent.so", "devices");
    Outcome listed = Outcome.of(devices, folder);
    assertThat(listed.out()).containsPattern("vulkan +unavailable: .*libvulkan1");
    assertThat(listed.err()).isEmpty();
    ProcessBuilder demo =
        Outcome.command("-Dorg.lwjgl.vulkan.libname=libabsent.so", "demo", "--device", "vulkan:0");
    Outcome.of(demo, folder).assertFailed(2, "Install it", "libvulkan1");
  }

  @Nested
  class WithADriver {
    @BeforeAll
    static void skipWithoutOne() {
      RealDriver.assumePresent();
    }

    @Test
    void theDemoMultipliesInAShaderAndSpills() throws Exception {
      Outcome outcome =
          validated(
              "demo", "--device", "vulkan:0", "--limit", "1M", "--spill-dir", folder, "--json");
      assertThat(outcome.figure("peakHeldBytes")).isBetween(512L << 10, 1L << 20);
      assertThat(outcome.figure("spilledBytes")).isGreaterThan(1L << 20);
    }

    @Test
    void aReplayIsStampedAndItsPlacementsNeverOverlap() throws Exception {
      Path file = Recording.random(1).writeIn(folder);
      Path csv = folder.resolve("placements.csv");
      Outcome outcome =
          validated("replay", file, "--device", "vulkan:0", "--placements", csv, "--json");
      assertThat(outcome.json().required("checked").booleanValue()).isTrue();
      assertThat(Placement.readAll(csv)).hasSize(600);
      Placement.assertDisjoint(Placement.readAll(csv));
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 9, 3584, 3585, 4096, 20_001, (128 << 20) + 5})
    void theShaderSeesAChangeAtEitherEndAndAtAPage(int byteSize) {
      try (Device device = new Device.Converter().convert("vulkan:0");
          MemoryPool pool = MemoryPool.builder(device.memory()).build();
          MemoryBuffer whole = pool.allocate(byteSize + 1024L);
          MemoryBuffer buffer = whole.slice(512, byteSize);
          Stamper stamper = device.newStamper()) {
        for (long offset : new long[] {0, Math.min(3584, byteSize - 1), byteSize - 1}) {
          stamper.write(buffer, 7);
          assertThat(stamper.findCorruption(buffer, 7)).isEqualTo(Stamps.INTACT);
          assertThat(stamper.findCorruption(buffer, 8)).isZero();
          try (MemoryBuffer one = buffer.slice(offset, 1)) {
            byte[] was = new byte[1];
            one.copyTo(MemorySegment.ofArray(was));
            one.fill((byte) ~was[0]);
          }
          assertThat(stamper.findCorruption(buffer, 7)).isEqualTo(offset & -4);
        }
      }
    }

    @Test
    void whatDoesNotFitOrExistIsOneLine() throws Exception {
      Path file = new Recording().allocate(1000).allocate(1L << 45).writeIn(folder);
      Outcome.of("replay", file, "--device", "vulkan:0").assertFailed(1, "Event 1", "vulkan:0");
      Outcome.of("demo", "--device", "vulkan:99").assertFailed(2, "There is no vulkan:99");
      assertThat(Outcome.of("devices").out())
          .containsPattern("vulkan:0 .*Vulkan 1\\.\\d.*in blocks");

      ProcessBuilder noDriver = Outcome.command("-ea", "demo", "--device", "vulkan:0");
      noDriver.environment().put("VK_DRIVER_FILES", folder.resolve("absent.json").toString());
      Outcome.of(noDriver, folder).assertFailed(2, "no device", "mesa-vulkan-drivers");
    }

    /// The layers, if they are installed, write to standard output, which would then be no JSON.
    private Outcome validated(Object... args) throws Exception {
      ProcessBuilder command = Outcome.command("-ea", args);
      command.environment().put("VK_LOADER_LAYERS_ENABLE", "VK_LAYER_KHRONOS_validation");
      command
          .environment()
          .put(
              "VK_LAYER_ENABLES",
              "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"
                  + File.pathSeparator
                  + "VALIDATION_CHECK_ENABLE_SYNCHRONIZATION_VALIDATION_QUEUE_SUBMIT");
      Outcome outcome = Outcome.of(command, folder);
      assertThat(outcome.out() + outcome.err()).doesNotContain("Validation", "WARNING");
      return outcome;
    }
  }
}
