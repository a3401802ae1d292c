package dev.cistern.host;

import static dev.cistern.testing.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.pool.MemoryPool;
import dev.cistern.pool.Strategy;
import dev.cistern.testing.Stamps;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Runs pools in a small JVM of their own, whose addresses or memory are limited. */
@EnabledOnOs(OS.LINUX)
final class ProcessLimitsTest {
  /** The JVM itself reserves about half of this. */
  private static final String ONE_GIB_OF_ADDRESSES = "ulimit -v 1048576";

  private static final long BUFFER_BYTES = 16 * MIB;

  @Test
  void aPoolThatRunsOutOfAddressesRefusesAndStaysUsable(@TempDir Path folder) throws Exception {
    assertThat(run(folder, ONE_GIB_OF_ADDRESSES, Long.MAX_VALUE))
        .filteredOn(line -> line.startsWith("Refused"))
        .hasSize(2 * Filler.STRATEGIES.size())
        .allMatch(line -> line.startsWith("Refused for BACKEND: Cannot allocate 16 MiB"));
  }

  @Test
  void aLimitThatTheAddressesAllowIsServedWhole(@TempDir Path folder) throws Exception {
    assertThat(run(folder, ONE_GIB_OF_ADDRESSES, 128 * MIB))
        .filteredOn(line -> line.startsWith("Refused"))
        .hasSize(2 * Filler.STRATEGIES.size())
        .allMatch(line -> line.startsWith("Refused for LIMIT") && line.contains("128 MiB live"));
  }

  /** No kernel enforces -XX:MaxRAM, so this compares it with the kernel's record of the peak. */
  @Test
  void aLimitKeepsTheProcessWithinASmallContainersMemory(@TempDir Path folder) throws Exception {
    long peakKib = Long.parseLong(run(folder, "true", 128 * MIB).getLast().replaceAll("\\D", ""));
    assertThat(peakKib << 10).isBetween(128 * MIB, 256 * MIB);
  }

  private static List<String> run(Path folder, String shellSetup, long limitBytes)
      throws IOException, InterruptedException {
    Path output = folder.resolve("output");
    ProcessBuilder builder =
        new ProcessBuilder(
                "sh",
                "-c",
                shellSetup + " && exec \"$0\" \"$@\"",
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:MaxRAM=256m",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "-XX:CompressedClassSpaceSize=32m",
                "-XX:ErrorFile=" + folder.resolve("crash"),
                "--enable-native-access=ALL-UNNAMED",
                "-cp",
                System.getProperty("java.class.path"),
                Filler.class.getName(),
                Long.toString(limitBytes))
            .redirectErrorStream(true)
            .redirectOutput(output.toFile());
    // Otherwise the C heap reserves 64 MiB of addresses for each thread.
    builder.environment().put("MALLOC_ARENA_MAX", "1");
    // The C heap takes its addresses early, or the JVM's own malloc could fail while the pool has
    // them.
    builder.environment().put("MALLOC_TOP_PAD_", Long.toString(48 * MIB));
    Process process = builder.start();
    try {
      int status = process.waitFor();
      assertThat(status).as(Files.readString(output)).isZero();
    } finally {
      process.destroyForcibly();
    }
    return Files.readAllLines(output);
  }

  /** Fills a pool until it refuses, empties it, and does both again. */
  static final class Filler {
    static final List<Strategy> STRATEGIES =
        List.of(Strategy.auto(), Strategy.buddy(), Strategy.regions(), Strategy.passThrough());

    /**
     * All the addresses that the test allows, so that a missing refusal cannot fill the machine.
     */
    private static final int MAX_BUFFERS = 64;

    private Filler() {}

    public static void main(String[] arguments) throws IOException {
      long limitBytes = Long.parseLong(arguments[0]);
      for (Strategy strategy : STRATEGIES) {
        try (MemoryPool pool =
            MemoryPool.builder(Host.memory()).strategy(strategy).limit(limitBytes).build()) {
          fillAndEmpty(pool);
          fillAndEmpty(pool);
        }
      }
      Files.readAllLines(Path.of("/proc/self/status")).stream()
          .filter(line -> line.startsWith("VmHWM:"))
          .forEach(System.out::println);
    }

    private static void fillAndEmpty(MemoryPool pool) {
      List<MemoryBuffer> buffers = new ArrayList<>();
      try {
        while (buffers.size() < MAX_BUFFERS) {
          buffers.add(Stamps.stamped(pool.allocate(BUFFER_BYTES), buffers.size() + 1));
        }
      } catch (MemoryExhaustedException refusal) {
        System.out.println("Refused for " + refusal.reason() + ": " + refusal.getMessage());
      }
      assertThat(buffers).hasSizeGreaterThanOrEqualTo(8);
      for (int index = 0; index < buffers.size(); index++) {
        try (MemoryBuffer buffer = buffers.get(index);
            MemoryBuffer end = buffer.slice(BUFFER_BYTES - 4096, 4096)) {
          Stamps.check(end, index + 1);
        }
      }
    }
  }
}
