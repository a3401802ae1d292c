package dev.cistern.trace;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.abort;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;

/// Holds the reader to figures that an independent one took from real traces.
class PublicTracesTest {
  private static Path traces() {
    Path traces = Path.of(System.getProperty("cistern.data"), "traces");
    if (!Files.isDirectory(traces) && System.getenv("CISTERN_REQUIRE_DATA") == null) {
      String reason = "Skipped: the public traces are not at " + traces;
      System.err.println(reason);
      abort(reason);
    }
    return traces;
  }

  @Test
  void aProfileWithoutAddressesIsRefusedWithTheReason() {
    Path file = traces().resolve("profiler-no-addresses.json.gz");
    assertThatThrownBy(() -> Trace.read(file)).hasMessageContaining("have no 'Addr'");
  }

  @Test
  void theRmmLogHasItsTwoEvents() throws Exception {
    Trace trace = Trace.read(traces().resolve("rmm-two-events.csv"));
    assertThat(Snapshots.events(trace)).isEqualTo("+0:1024 -0");
  }

  @Test
  void allocationsAndPeaksEqualTheExpectedOnes() throws Exception {
    Path traces = traces();
    List<String[]> rows =
        Files.readAllLines(traces.resolve("expected.tsv")).stream()
            .map(line -> line.split("\t", -1))
            .skip(1)
            .toList();
    assertThat(rows).isNotEmpty();
    for (String[] row : rows) {
      Trace trace = Trace.read(traces.resolve(row[0]));
      assertThat(trace.bufferCount()).as(row[0]).isEqualTo(Integer.parseInt(row[1]));
      assertThat(trace.peakLiveBytes()).as(row[0]).isEqualTo(Long.parseLong(row[2]));
    }
  }
}
