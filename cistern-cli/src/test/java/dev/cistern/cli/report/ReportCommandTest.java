package dev.cistern.cli.report;

import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.cli.Outcome;
import dev.cistern.cli.Recording;
import dev.cistern.trace.Trace;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ReportCommandTest {
  @TempDir Path folder;

  @Test
  void itWritesOneFileThatCarriesTheChartLibrarysLicence() throws IOException {
    Path file = new Recording().allocate(70).allocate(5).allocate(9).free(0).writeIn(folder);
    Path page = folder.resolve("page.html");
    Outcome outcome = Outcome.of("report", file, "--output", page, "--json");
    assertThat(outcome.figure("neverFreedBuffers")).isEqualTo(2);
    assertThat(outcome.figure("neverFreedBytes")).isEqualTo(14);
    assertThat(folder.toFile().list()).containsExactlyInAnyOrder("snapshot.pickle", "page.html");
    assertThat(Files.readString(page))
        .startsWith("<!doctype html>")
        .contains("uPlot", "Permission is hereby granted")
        .doesNotContain(folder.toString());
  }

  @Test
  void everyCommandsJsonGivesTheBytesThatNoEventNames() throws IOException {
    Path file =
        Files.writeString(
            folder.resolve("profile.json"),
            """
            [{"name": "[memory]", "ts": 1, "args":
              {"Device Type": 1, "Device Id": 0, "Addr": 512, "Bytes": 8, "Total Allocated": 108}}]
            """);
    assertThat(
            List.of(
                Outcome.of("replay", file, "--json"),
                Outcome.of("compare", file, "--json"),
                Outcome.of("report", file, "--json", "--output", folder.resolve("page.html"))))
        .map(outcome -> outcome.figure("unseenLiveBytes"))
        .containsOnly(100L);
  }

  @Test
  void badInputLeavesAnExistingPageAsItWas() throws IOException {
    Path page = Files.writeString(folder.resolve("page.html"), "precious");
    Outcome.of("report", folder.resolve("absent"), "--output", page)
        .assertFailed(2, "no such file");
    Outcome.of("report", page, "--output", page).assertFailed(2, "it is the input");
    assertThat(page).hasContent("precious");
  }

  @Test
  void aTraceThatThePoolCannotHoldGetsAPageWithoutTheReplay() throws IOException {
    Path page = folder.resolve("page.html");
    Outcome outcome =
        Outcome.of("report", new Recording().allocate(1L << 60).writeIn(folder), "--output", page);
    assertThat(outcome.status()).isZero();
    assertThat(outcome.err()).contains("no replay", "did not fit");
    assertThat(Files.readString(page)).contains("The page shows no replay");
  }

  @Test
  void theMapKeepsNarrowGapsAndCutsWideOnesEvenAtTheTopOfTheAddresses() throws Exception {
    Trace trace =
        Trace.read(
            new Recording().allocate(10).allocate(20).allocate(30).allocate(5).writeIn(folder));
    OptionalLong[] addresses = {
      OptionalLong.of(-4096), OptionalLong.of(1050), OptionalLong.of(1000), OptionalLong.empty()
    };
    AddressAxis axis = AddressAxis.of(trace, id -> addresses[id], 100);
    assertThat(axis.positions()).containsExactly(70, 50, 0, -1);
    assertThat(axis.extent()).isEqualTo(80);
    assertThat(axis.addresses()).endsWith("1000", "18446744073709547520");
  }
}
