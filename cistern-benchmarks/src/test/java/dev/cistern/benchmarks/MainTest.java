package dev.cistern.benchmarks;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MainTest {
  private final ByteArrayOutputStream out = new ByteArrayOutputStream();
  private final ByteArrayOutputStream err = new ByteArrayOutputStream();

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          cores                     | is not one of core, tails
          core --only cistern,netty | netty-pooled
          arena --only rpmalloc     | No row matches
          core --workload 1KiB      | No row matches
          core --forks 0            | at least 1
          """)
  void misuseIsExplained(String line, String explanation) {
    assertThat(run(line.split(" "))).isEqualTo(2);
    assertThat(err.toString(UTF_8)).contains(explanation);
    assertThat(out.size()).isZero();
  }

  @Test
  void absentTracesAreSkippedWithTheReason(@TempDir Path empty) {
    Path absent = empty.resolve("traces");
    run("traces", "--traces", absent.toString());
    assertThat(err.toString(UTF_8)).contains("Skipped the traces: there is no folder " + absent);
  }

  @Test
  void aRowThatFailsIsNamedAndTheOthersAreStillTried() {
    assertThat(run("arena", "--prof", "unknown")).isEqualTo(1);
    assertThat(out.toString(UTF_8))
        .contains("FAILED: cistern-arena on 256 B", "FAILED: jdk-arena on 256 B");
  }

  private int run(String... args) {
    return Main.run(new PrintStream(out, true, UTF_8), new PrintStream(err, true, UTF_8), args);
  }
}
