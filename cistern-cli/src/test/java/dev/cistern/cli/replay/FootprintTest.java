package dev.cistern.cli.replay;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.abort;

import de.siegmar.fastcsv.reader.CsvReader;
import dev.cistern.cli.Outcome;
import dev.cistern.cli.Placement;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import tools.jackson.databind.JsonNode;

/// What the pool holds on real PyTorch snapshots, against figures from an independent reader.
class FootprintTest {
  record Snapshot(Path file, long allocations, long peakLiveBytes, double pytorchRatio) {
    double heldRatio() {
      Outcome outcome = Outcome.of("replay", file, "--device=dry", "--passes=3", "--json");
      return (double) outcome.figure("peakHeldBytes") / peakLiveBytes;
    }

    @Override
    public String toString() {
      return file.getFileName().toString();
    }
  }

  static List<Snapshot> snapshots() throws IOException {
    Path traces = Path.of(System.getProperty("cistern.data"), "traces");
    if (!Files.isDirectory(traces) && System.getenv("CISTERN_REQUIRE_DATA") == null) {
      String reason = "Skipped: the public traces are not at " + traces;
      System.err.println(reason);
      abort(reason);
    }
    Path expected = traces.resolve("expected.tsv");
    try (var rows = CsvReader.builder().fieldSeparator('\t').ofNamedCsvRecord(expected)) {
      return rows.stream()
          .filter(row -> row.getField("trace").endsWith(".pickle"))
          .map(
              row ->
                  new Snapshot(
                      traces.resolve(row.getField("trace")),
                      Long.parseLong(row.getField("allocations")),
                      Long.parseLong(row.getField("peak_live_bytes")),
                      Double.parseDouble(row.getField("pytorch"))))
          .toList();
    }
  }

  @ParameterizedTest
  @MethodSource("snapshots")
  void allocationsAndPeakLiveBytesAreTheExpectedOnes(Snapshot snapshot) {
    Outcome outcome = Outcome.of("replay", snapshot.file(), "--device=dry", "--json");
    assertThat(outcome.figure("allocations")).isEqualTo(snapshot.allocations());
    assertThat(outcome.figure("peakLiveBytes")).isEqualTo(snapshot.peakLiveBytes());
  }

  @ParameterizedTest
  @MethodSource("snapshots")
  void thePoolHoldsAtMostSevenPercentMoreThanIsLive(Snapshot snapshot) {
    assertThat(snapshot.heldRatio()).isBetween(1.0, 1.07);
  }

  @Test
  void theMeanExcessIsAtMostHalfOfPyTorchs() throws IOException {
    List<Snapshot> all = snapshots();
    double ours = all.stream().mapToDouble(Snapshot::heldRatio).average().orElseThrow() - 1;
    double theirs = all.stream().mapToDouble(Snapshot::pytorchRatio).average().orElseThrow() - 1;
    assertThat(ours).isLessThanOrEqualTo(theirs / 2);
  }

  @ParameterizedTest
  @MethodSource("snapshots")
  void theThirdPassMakesNoBackendCall(Snapshot snapshot) {
    JsonNode calls =
        Outcome.of("replay", snapshot.file(), "--device=dry", "--passes=3", "--json")
            .json()
            .required("backendCallsPerPass");
    assertThat(calls.required(0).longValue()).isPositive();
    assertThat(calls.required(2).longValue()).isZero();
  }

  @ParameterizedTest
  @MethodSource("snapshots")
  void aLimitOnePercentAndEightMebibytesAboveThePeakIsEnough(
      Snapshot snapshot, @TempDir Path folder) throws IOException {
    long limitBytes = snapshot.peakLiveBytes() + snapshot.peakLiveBytes() / 100 + (8 << 20);
    Path csv = folder.resolve("placements.csv");
    Outcome outcome =
        Outcome.of(
            "replay",
            snapshot.file(),
            "--device=dry",
            "--limit=" + limitBytes,
            "--passes=3",
            "--placements=" + csv,
            "--json");
    assertThat(outcome.figure("peakHeldBytes")).isBetween(snapshot.peakLiveBytes(), limitBytes);
    List<Placement> placements = Placement.readAll(csv);
    assertThat((long) placements.size()).isEqualTo(snapshot.allocations());
    Placement.assertDisjoint(placements);
  }

  @ParameterizedTest
  @MethodSource("snapshots")
  void aLimitBelowThePeakIsRefused(Snapshot snapshot) {
    Outcome.of("replay", snapshot.file(), "--device=dry", "--limit", snapshot.peakLiveBytes() - 1)
        .assertFailed(1, "did not fit");
  }
}
