package dev.cistern.cli.replay;

import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.cli.Outcome;
import dev.cistern.cli.Placement;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;
import org.junit.jupiter.params.provider.ValueSource;

/// Who gets a buffer of 8 MiB next, once it is freed on a stream.
class StreamsTest {
  private static final String ON_A = "allocate,0x10,8388608,0xa\n";
  private static final String ON_B = "allocate,0x20,8388608,0xb\n";
  private static final String FREE_ON_A = "free,0x10,8388608,0xa\n";
  private static final String FREE_ON_B = "free,0x10,8388608,0xb\n";

  /// Two events that take no memory.
  private static final String IDLE_B = "allocate,0x30,0,0xb\nfree,0x30,0,0xb\n";

  @TempDir Path folder;

  private Path log(String rows) throws IOException {
    return Files.writeString(folder.resolve("rmm.csv"), "Action,Pointer,Size,Stream\n" + rows);
  }

  private boolean isReused(String rows, String device, String limit) throws IOException {
    Path csv = folder.resolve("out.csv");
    Outcome.of(
            "replay",
            log(rows),
            "--device",
            device,
            "--limit",
            limit,
            "--placements",
            csv,
            "--json")
        .json();
    List<Placement> placements = Placement.readAll(csv);
    return placements.getFirst().offset() == placements.getLast().offset();
  }

  @ParameterizedTest
  @ValueSource(strings = {"host", "dry"})
  void anotherStreamDoesNotGetItAtOnce(String device) throws IOException {
    assertThat(isReused(ON_A + FREE_ON_A + ON_B, device, "1G")).isFalse();
  }

  @ParameterizedTest
  @ValueSource(strings = {"host", "dry"})
  void aTraceOnOneStreamWaitsForNothing(String device) throws IOException {
    assertThat(isReused(ON_A + FREE_ON_A + ON_A, device, "1G")).isTrue();
  }

  @Test
  void itsOwnStreamGetsItAtOnceUnlessTheHostCanTouchIt() throws IOException {
    String rows = ON_A + IDLE_B + FREE_ON_A + ON_A;
    assertThat(isReused(rows, "dry", "1G")).isTrue();
    assertThat(isReused(rows, "host", "1G")).isFalse();
  }

  @Test
  void freedOnAnotherStreamItWaitsForThatOneToo() throws IOException {
    assertThat(isReused(ON_A + FREE_ON_B + ON_A, "dry", "1G")).isFalse();
  }

  @ParameterizedTest
  @ValueSource(strings = {"host", "dry"})
  void anotherStreamGetsItOnceItsOwnHasCaughtUp(String device) throws IOException {
    String later = IDLE_B.repeat(ReplayStreams.LAG_EVENTS / 2);
    assertThat(isReused(ON_A + FREE_ON_A + later + ON_B, device, "1G")).isTrue();
  }

  @ParameterizedTest
  @ValueSource(strings = {"host", "dry"})
  void atTheLimitThePoolWaitsForTheStream(String device) throws IOException {
    assertThat(isReused(ON_A + FREE_ON_A + ON_B, device, "10M")).isTrue();
  }

  @ParameterizedTest
  @FieldSource("dev.cistern.cli.replay.NamedStrategy#ALL")
  void everyStrategyRunsSeveralPassesAndFailsCleanly(NamedStrategy strategy) throws IOException {
    Path file = log(ON_A + ON_B + FREE_ON_B + IDLE_B + ON_A);
    String name = "--strategy=" + strategy.name();
    assertThat(Outcome.of("replay", file, name, "--passes=3", "--json").figure("streams"))
        .isEqualTo(2);
    Outcome.of("replay", file, name, "--limit=10M").assertFailed(1, "Event 1");
  }
}
