package dev.cistern.pool.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.cistern.pool.engine.Simulation.Plant;
import dev.cistern.testing.Log;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

final class SimulationTest {
  /** Set {@code -Dcistern.seeds} for a longer search. */
  private static final int SEEDS = Integer.getInteger("cistern.seeds", 30);

  @RegisterExtension final Log log = new Log();

  @Test
  void everySeedKeepsTheAccountsAndDeadlinesAndLosesNoWakeUp() {
    List<String> outcomes = new ArrayList<>();
    for (int seed = 0; seed < SEEDS; seed++) {
      Simulation simulation = new Simulation(seed, Plant.NONE);
      assertThatCode(simulation::run).as("seed " + seed).doesNotThrowAnyException();
      outcomes.addAll(seed < 30 ? simulation.log : List.of());
    }
    for (String expected :
        List.of(
            "served in time",
            "refused TIMEOUT",
            "refused QUOTA",
            "refused LIMIT",
            "refused BUDGET",
            "refused EARLIER_REQUEST",
            "behind an earlier request",
            "another thread's call",
            "Spilling failed",
            "no room",
            "fault",
            "reclaimer",
            "reserved",
            "waits true, evicted true, fences awaited true")) {
      assertThat(outcomes.stream().anyMatch(line -> line.contains(expected))).as(expected).isTrue();
    }
  }

  @Test
  void theSameSeedGivesTheSameRun() {
    for (int seed = 0; seed < 3; seed++) {
      assertThat(new Simulation(seed, Plant.NONE).run().log)
          .isEqualTo(new Simulation(seed, Plant.NONE).run().log)
          .isNotEqualTo(new Simulation(seed + 1, Plant.NONE).run().log);
    }
  }

  @Test
  void aPlantedLostWakeUpIsCaught() {
    assertThatThrownBy(() -> new Simulation(0, Plant.LOST_WAKE_UP).run())
        .hasMessageContaining("A wake-up was lost");
  }

  @ParameterizedTest
  @EnumSource(names = {"DOUBLE_QUOTA_REFUND", "DOUBLE_LIMIT_REFUND"})
  void aPlantedDoubleRefundIsCaught(Plant plant) {
    assertThatThrownBy(() -> new Simulation(0, plant).run())
        .hasMessageContaining("The accounts are wrong");
  }
}
