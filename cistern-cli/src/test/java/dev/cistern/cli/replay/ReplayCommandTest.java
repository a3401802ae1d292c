package dev.cistern.cli.replay;

import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.cli.Outcome;
import dev.cistern.cli.Placement;
import dev.cistern.cli.Recording;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;
import org.junit.jupiter.params.provider.MethodSource;

class ReplayCommandTest {
  private static final long MIB = 1 << 20;

  @TempDir Path folder;
  private Path file;

  @BeforeEach
  void writeSnapshot() throws IOException {
    file = new Recording().allocate(4 * MIB).allocate(3).free(0).allocate(8 * MIB).writeIn(folder);
  }

  static Stream<String[]> devicesAndStrategies() {
    return Stream.of("host", "dry")
        .flatMap(device -> NamedStrategy.ALL.stream().map(s -> new String[] {device, s.name()}));
  }

  @Test
  void jsonHasTheFiguresAndOneCountOfCallsForEachPass() {
    Outcome outcome = Outcome.of("replay", file, "--passes", 3, "--limit", "64M", "--json");
    assertThat(outcome.figure("allocations")).isEqualTo(3);
    assertThat(outcome.figure("peakLiveBytes")).isEqualTo(8 * MIB + 3);
    assertThat(outcome.figure("peakHeldBytes")).isBetween(8 * MIB + 3, 64 * MIB);
    assertThat(outcome.figure("limitBytes")).isEqualTo(64 * MIB);
    assertThat(outcome.json().required("backendCallsPerPass").size()).isEqualTo(3);
    assertThat(outcome.json().required("checked").booleanValue()).isTrue();
    assertThat(outcome.err()).isEmpty();
  }

  @Test
  void theTableWordsTheFigures() {
    Outcome outcome = Outcome.of("replay", file, "--device", "dry");
    assertThat(outcome.status()).isZero();
    assertThat(outcome.out())
        .containsPattern("Allocations +3")
        .containsPattern("Peak live +8 MiB")
        .containsPattern("Limit +none")
        .containsPattern("Contents +not checked");
  }

  @Test
  void passThroughCallsTheBackendForEveryAllocationAndFree() {
    Outcome outcome =
        Outcome.of(
            "replay", file, "--device=dry", "--strategy=pass-through", "--passes=2", "--json");
    assertThat(outcome.json().required("backendCallsPerPass").toString()).isEqualTo("[6,6]");
  }

  @Test
  void aReplayThatDoesNotFitNamesTheEventAndGivesTheRefusal() {
    Outcome.of("replay", file, "--limit", "6MiB", "--json")
        .assertFailed(1, "Event 3 of 4 (buffer 2, pass 1)", "Cannot allocate 8 MiB");
  }

  @Test
  void aLimitOfNothingDoesNotFit() {
    Outcome.of("replay", file, "--limit", 0).assertFailed(1, "Event 0");
  }

  @Test
  void aTraceLargerThanTheMachineIsSentToTheDryDevice() throws IOException {
    Path huge = new Recording().allocate(12L << 40).writeIn(folder);
    Outcome.of("replay", huge).assertFailed(1, "needs 12 TiB", "--device dry");
    assertThat(Outcome.of("replay", huge, "--device=dry", "--json").figure("peakHeldBytes"))
        .isEqualTo(12L << 40);
  }

  @Test
  void underALimitThatTheMachineCanMeetItIsThePoolThatRefuses() throws IOException {
    Path huge = new Recording().allocate(12L << 40).writeIn(folder);
    Outcome.of("replay", huge, "--limit=8M").assertFailed(1, "Event 0", "Cannot allocate");
  }

  @ParameterizedTest
  @FieldSource("dev.cistern.cli.replay.NamedStrategy#ALL")
  void theLargestSizeOfAllIsRefusedEvenOnTheDryDevice(NamedStrategy strategy) throws IOException {
    Path huge = new Recording().allocate(Long.MAX_VALUE).writeIn(folder);
    Outcome.of("replay", huge, "--device=dry", "--strategy", strategy.name())
        .assertFailed(1, "Event 0");
  }

  @Test
  void ofSeveralDevicesTheBusiestIsReplayedAndNamed() throws IOException {
    var devices = List.of(new Recording().allocate(900), new Recording().allocate(5).allocate(6));
    Outcome outcome = Outcome.of("replay", Recording.writeIn(folder, devices), "--json");
    assertThat(outcome.figure("peakLiveBytes")).isEqualTo(11);
    assertThat(outcome.err()).contains("cuda:0, cuda:1", "the busiest, cuda:1").hasLineCount(1);
  }

  @Test
  void anotherDeviceCanBeChosen() throws IOException {
    var devices = List.of(new Recording().allocate(900), new Recording().allocate(5).allocate(6));
    Path two = Recording.writeIn(folder, devices);
    Outcome outcome = Outcome.of("replay", two, "--source=cuda:0", "--json");
    assertThat(outcome.figure("peakLiveBytes")).isEqualTo(900);
    assertThat(outcome.err()).isEmpty();
    Outcome.of("replay", two, "--source=cpu").assertFailed(2, "only cuda:0, cuda:1");
  }

  @Test
  void placementsGiveHalfOpenLifetimesOfTheFirstPass() throws IOException {
    Path csv = folder.resolve("out.csv");
    assertThat(Outcome.of("replay", file, "--passes=2", "--placements", csv).status()).isZero();
    assertThat(Files.readString(csv))
        .matches(
            "id,lower,upper,size,offset\n0,0,2,4194304,\\d+\n1,1,4,3,\\d+\n2,3,4,8388608,\\d+\n");
  }

  @ParameterizedTest
  @MethodSource("devicesAndStrategies")
  void placementsAreAlignedAndNeverOverlap(String device, String strategy) throws IOException {
    Path random = Recording.random(7).writeIn(folder);
    Path csv = folder.resolve("out.csv");
    Outcome outcome =
        Outcome.of(
            "replay", random, "--device", device, "--strategy", strategy, "--placements", csv);
    assertThat(outcome.status()).as(outcome.err()).isZero();
    List<Placement> placements = Placement.readAll(csv);
    long byteAlignment = device.equals("dry") ? 256 : 64;
    assertThat(placements).hasSize(600).allMatch(row -> row.offset() % byteAlignment == 0);
    Placement.assertDisjoint(placements);
  }

  @Test
  void aFailedReplayLeavesAnExistingOutputAsItWas() throws IOException {
    Path csv = Files.writeString(folder.resolve("out.csv"), "precious");
    Outcome.of("replay", file, "--limit=6M", "--placements", csv).assertFailed(1, "did not fit");
    assertThat(csv).hasContent("precious");
    assertThat(folder.toFile().list()).containsExactlyInAnyOrder("snapshot.pickle", "out.csv");
  }

  @Test
  void aBadOutputPathIsReportedBeforeTheWork() throws IOException {
    Path link = Files.createSymbolicLink(folder.resolve("link"), file);
    Map.of(
            folder.resolve("absent/out.csv"),
            "no such directory",
            file.resolve("out.csv"),
            "Not a directory",
            folder,
            "it is a directory",
            file,
            "it is the input",
            link,
            "it is the input")
        .forEach(
            (path, cause) ->
                Outcome.of("replay", file, "--limit=0", "--placements", path)
                    .assertFailed(2, "Cannot write " + path, cause));
  }
}
