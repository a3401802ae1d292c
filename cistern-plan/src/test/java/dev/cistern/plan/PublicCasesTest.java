package dev.cistern.plan;

import static dev.cistern.plan.Cases.STEADY;
import static dev.cistern.plan.Cases.lifetimes;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.abort;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/// Holds the planner to the figures of its peers, within a limit on work.
final class PublicCasesTest {
  private static final Path PLANS = Path.of(System.getProperty("cistern.data"), "plans");
  private static final long MEBIBYTE = 1 << 20;

  @BeforeEach
  void requireData() {
    if (!Files.isDirectory(PLANS) && System.getenv("CISTERN_REQUIRE_DATA") == null) {
      String reason = "Skipped: the public cases are not at " + PLANS;
      System.err.println(reason);
      abort(reason);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"A", "C", "E", "G", "H", "G_1", "resnet50", "tiny_bert"})
  void theLowerBoundIsReachedInEitherDirectionOfTime(String name) throws IOException {
    for (List<BufferLifetime> buffers : bothWays(name)) {
      Plan plan = STEADY.plan(lifetimes(buffers));
      assertThat(plan.lowerBoundBytes()).isEqualTo(expected(name, "lower_bound"));
      assertThat(plan.peakBytes()).isEqualTo(plan.lowerBoundBytes());
      assertThat(plan.isOptimal()).isTrue();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"D", "J"})
  void theHardestGetBelowTheBestOfThePeers(String name) throws IOException {
    for (List<BufferLifetime> buffers : bothWays(name)) {
      assertThat(STEADY.capacity(MEBIBYTE - 1).plan(lifetimes(buffers)).peakBytes())
          .isLessThan(MEBIBYTE);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"bert_base", "pangu_2.6B", "Y_1"})
  void theLargestBeatGreedyBySize(String name) throws IOException {
    long greedyBytes = expected(name, "greedy_by_size");
    Plan plan = STEADY.capacity(greedyBytes - 1).plan(lifetimes(read(name)));
    assertThat(plan.lowerBoundBytes()).isEqualTo(expected(name, "lower_bound"));
    assertThat(plan.peakBytes()).isLessThan(greedyBytes);
  }

  /// Returns a case as it is, and shuffled with time reversed.
  private static List<List<BufferLifetime>> bothWays(String name) throws IOException {
    List<BufferLifetime> buffers = read(name);
    List<BufferLifetime> reversed = new ArrayList<>();
    for (BufferLifetime each : buffers) {
      reversed.add(BufferLifetime.of(each.id(), -each.upper(), -each.lower(), each.byteSize()));
    }
    Collections.shuffle(reversed, new Random(1));
    return List.of(buffers, reversed);
  }

  private static List<BufferLifetime> read(String name) throws IOException {
    return Files.readAllLines(PLANS.resolve(fileName(name))).stream()
        .skip(1)
        .map(line -> line.split(",", -1))
        .map(
            cells ->
                BufferLifetime.of(
                    cells[0],
                    Long.parseLong(cells[1]),
                    Long.parseLong(cells[2]),
                    Long.parseLong(cells[3])))
        .toList();
  }

  private static long expected(String name, String column) throws IOException {
    List<List<String>> rows =
        Files.readAllLines(PLANS.resolve("expected.tsv")).stream()
            .map(line -> List.of(line.split("\t", -1)))
            .toList();
    List<String> row =
        rows.stream().filter(each -> each.contains(fileName(name))).findAny().orElseThrow();
    return Long.parseLong(row.get(rows.getFirst().indexOf(column)));
  }

  private static String fileName(String name) {
    return name + (name.length() == 1 ? "." + MEBIBYTE : "") + ".csv";
  }
}
