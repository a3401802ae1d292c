package dev.cistern.cli.replay;

import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.cli.Outcome;
import dev.cistern.cli.Recording;
import dev.cistern.cli.output.Sizes;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import tools.jackson.databind.JsonNode;

class CompareCommandTest {
  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(strings = {"dry", "host"})
  void aReplayGivesEachRowsFiguresAndFailsOneStepBelowItsLimit(String device) throws IOException {
    Path file = Recording.random(5).writeIn(folder);
    JsonNode result = Outcome.of("compare", file, "--device", device, "--json").json();
    assertThat(result.required("strategies").findValuesAsString("strategy"))
        .containsExactly("auto", "buddy", "slabs", "regions", "pass-through");
    for (JsonNode row : result.required("strategies")) {
      String strategy = "--strategy=" + row.required("strategy").stringValue();
      long limitBytes = row.required("smallestLimitBytes").longValue();
      JsonNode free = Outcome.of("replay", file, "--device", device, strategy, "--json").json();
      if (device.equals("dry")) {
        // On the host a replay is limited to the machine's memory, which may change its pages.
        assertThat(row.required("peakHeldBytes")).isEqualTo(free.required("peakHeldBytes"));
        assertThat(row.required("backendCalls"))
            .isEqualTo(free.required("backendCallsPerPass").required(0));
      }
      JsonNode tight =
          Outcome.of("replay", file, "--device", device, strategy, "--limit", limitBytes, "--json")
              .json();
      assertThat(row.required("backendCallsAtSmallestLimit"))
          .isEqualTo(tight.required("backendCallsPerPass").required(0));
      long lessBytes = limitBytes - result.required("limitStepBytes").longValue();
      Outcome.of("replay", file, "--device", device, strategy, "--limit", lessBytes)
          .assertFailed(1, "did not fit");
    }
  }

  @Test
  void theAdviceCanBeTypedAsItStands() throws IOException {
    Path file = new Recording().allocate(700 << 20).allocate(300 << 20).free(0).writeIn(folder);
    String table = Outcome.of("compare", file).out();
    assertThat(table).containsPattern("buddy +1.5 GiB +1.536 .* 1536MiB");
    Matcher advice = Pattern.compile("Use --strategy (\\S+), with --limit (\\S+) ").matcher(table);
    assertThat(advice.find()).isTrue();
    assertThat(advice.group(1)).isEqualTo("auto");
    assertThat(
            Outcome.of("replay", file, "--device=dry", "--limit", advice.group(2), "--json")
                .figure("peakHeldBytes"))
        .isEqualTo(1000 << 20);
  }

  @Test
  void aStrategyThatCannotHoldTheTraceSaysWhy() throws IOException {
    Recording recording = new Recording();
    for (int buffer = 0; buffer < 3; buffer++) {
      recording.allocate(5L << 40);
    }
    JsonNode buddy =
        Outcome.of("compare", recording.writeIn(folder), "--json")
            .json()
            .required("strategies")
            .required(1);
    assertThat(buddy.required("smallestLimitBytes").isNull()).isTrue();
    assertThat(buddy.required("refusal").stringValue()).contains("Event 2");
  }

  @ParameterizedTest
  @ValueSource(longs = {2L << 20, 4L << 30})
  void slabsAreShapedForAlignmentsToo(long byteAlignment) throws IOException {
    StringBuilder table = new StringBuilder("id,lower,upper,size,alignment\n");
    for (int id = 0; id < 100; id++) {
      table.append(id + ",0,1,100," + byteAlignment + "\n");
    }
    Path file = Files.writeString(folder.resolve("aligned.csv"), table);
    Outcome outcome = Outcome.of("replay", file, "--device=dry", "--strategy=slabs", "--json");
    assertThat(outcome.figure("peakLiveBytes")).isEqualTo(100 * 100);
  }

  @Test
  void aTraceThatNoStrategyHoldsDoesNotFit() throws IOException {
    Outcome.of("compare", new Recording().allocate(1L << 60).writeIn(folder))
        .assertFailed(1, "No strategy fits", "Event 0");
  }

  @ParameterizedTest
  @CsvSource({
    "0, 0, 0",
    "1000, 1000, 1000",
    "1000, 2097152, 2097152",
    "1048576, 1048577, 1025KiB",
    "1000000000, 1000000000, 954MiB",
    "1000000000, 77000000000, 73433MiB"
  })
  void theSearchFindsTheFirstStepThatFits(long peakLiveBytes, long neededBytes, String words) {
    LimitSearch search = new LimitSearch(peakLiveBytes);
    long limitBytes = search.smallest(bytes -> bytes >= neededBytes).orElseThrow();
    assertThat(search.format(limitBytes)).isEqualTo(words);
    assertThat(new Sizes().convert(words)).isEqualTo(limitBytes);
    assertThat(search.smallest(_ -> false)).isEmpty();
  }
}
