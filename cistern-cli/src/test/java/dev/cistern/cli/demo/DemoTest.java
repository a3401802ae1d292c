package dev.cistern.cli.demo;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.cistern.cli.Outcome;
import dev.cistern.cli.device.Device;
import dev.cistern.cli.output.Failure;
import dev.cistern.host.Host;
import dev.cistern.pool.MemoryPool;
import dev.cistern.spill.SpillStats;
import dev.cistern.spill.SpillStore;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DemoTest {
  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(longs = {256 << 10, 1_000_000, 4 << 20})
  void fourTimesTheLimitIsSpilledRestoredAndGivenBack(long limitBytes) {
    Outcome outcome = Outcome.of("demo", "--limit", limitBytes, "--spill-dir", folder, "--json");
    assertThat(outcome.figure("dataBytes")).isGreaterThanOrEqualTo(4 * limitBytes);
    assertThat(outcome.figure("peakHeldBytes")).isBetween(limitBytes / 2, limitBytes);
    assertThat(outcome.figure("spilledBytes")).isGreaterThan(3 * limitBytes);
    assertThat(outcome.figure("restoredBytes")).isGreaterThan(2 * limitBytes);
    assertThat(outcome.figure("trimmedBytes")).isPositive();
    assertThat(outcome.figure("heldBytes")).isZero();
    assertThat(outcome.err()).hasLineCount(3).contains("Multiplying done", "spilled");
    assertThat(folder).isEmptyDirectory();
  }

  @ParameterizedTest
  @ValueSource(strings = {"0", "32K"})
  void aLimitBelowOneTilePrintsTheRefusal(String limit) {
    Outcome.of("demo", "--limit", limit).assertFailed(1, "Cannot allocate", "demo");
  }

  @Test
  void aLimitBeyondTheMachineIsRefusedBeforeAnyWork() {
    Outcome.of("demo", "--limit", Long.MAX_VALUE).assertFailed(1, "of memory", "lower --limit");
  }

  @Test
  void aSpillFolderThatIsAFileIsNamed() throws IOException {
    Path file = Files.writeString(folder.resolve("notes"), "mine");
    Outcome.of("demo", "--spill-dir", file).assertFailed(2, "spill file", file.toString());
    assertThat(file).hasContent("mine");
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 7, 20})
  void theBlockedProductIsBitIdenticalForAnyTiling(int tileOrder) throws Failure {
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).build();
        SpillStore store = SpillStore.builder().tier(pool).disk(folder, 1 << 20).build()) {
      BlockedProduct product =
          new BlockedProduct(
              store, new PlainProduct(9), 15, tileOrder, Device.host().newMultiplier(tileOrder));
      for (int band = 0; band < product.bandCount(); band++) {
        product.fill(band);
        store.spill(Long.MAX_VALUE);
        product.multiply(band);
        store.spill(Long.MAX_VALUE);
        product.check(band);
      }
      assertThat(store.stats().bytes(SpillStats.Step.DISK_WRITE)).isEqualTo((15 + 9 + 15) * 9 * 4);
    }
  }

  @Test
  void oneWrongBitFailsTheCheck() throws Failure {
    PlainProduct plain = new PlainProduct(2);
    float[] left = plain.leftRow(3);
    float[] row = new float[2];
    for (int column = 0; column < 2; column++) {
      row[column] = left[0] * plain.rightRow(0)[column] + left[1] * plain.rightRow(1)[column];
    }
    plain.check(3, row);
    row[1] = Math.nextUp(row[1]);
    assertThatThrownBy(() -> plain.check(3, row)).hasMessageContaining("row 3, column 1");
  }
}
