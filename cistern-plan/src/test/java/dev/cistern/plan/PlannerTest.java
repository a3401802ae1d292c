package dev.cistern.plan;

import static dev.cistern.plan.Cases.STEADY;
import static dev.cistern.plan.Cases.lifetimes;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

final class PlannerTest {
  private static final Planner ENDLESS =
      Planner.create().threads(3).timeout(ChronoUnit.FOREVER.getDuration());

  /// Padding keeps every plan above the bound, and no search can prove which is the lowest.
  private static final List<BufferLifetime> HARD =
      Cases.stream(new Random(1), 1000, 200).stream()
          .map(buffer -> buffer.aligned(1L << (buffer.lower() % 16)))
          .toList();

  private static final long[] CHAIN_SIZES = {20, 5, 10, 10, 10, 20, 20};

  @AfterEach
  void noThreadOutlivesAPlan() {
    assertThat(Thread.getAllStackTraces().keySet())
        .noneMatch(thread -> thread.getName().startsWith("cistern-plan"));
  }

  private static List<Long> offsets(Plan plan, List<BufferLifetime> buffers) {
    return buffers.stream().map(buffer -> plan.offset(buffer.id())).toList();
  }

  @Test
  void aChainOfClaimsAndReleasesNeedsOnlyItsLargestNeighbours() {
    // Each is claimed, and then the one before it is released.
    List<BufferLifetime> chain =
        IntStream.range(0, CHAIN_SIZES.length)
            .mapToObj(
                i -> BufferLifetime.of("c" + i, Math.max(0, 2 * i - 1), 2L * i + 2, CHAIN_SIZES[i]))
            .toList();
    assertThat(STEADY.plan(lifetimes(chain)).peakBytes()).isEqualTo(40);
  }

  @Test
  void aChainOfOperatorsNeedsOnlyItsLargestNeighbours() {
    OperatorGraph graph = OperatorGraph.create();
    for (int i = 0; i < CHAIN_SIZES.length; i++) {
      graph.buffer("t" + i, CHAIN_SIZES[i], 1);
      graph.operator(i == 0 ? List.of() : List.of("t" + (i - 1)), List.of("t" + i));
    }
    Plan plan = STEADY.plan(graph.lifetimes());
    assertThat(plan.peakBytes()).isEqualTo(40).isEqualTo(plan.lowerBoundBytes());
    assertThat(plan.isOptimal()).isTrue();
  }

  @Test
  void nothingNeedsNoMemory() {
    Plan plan = STEADY.capacity(0).plan(lifetimes());
    assertThat(plan.peakBytes()).isZero();
    assertThat(plan.isOptimal()).isTrue();
    assertThat(plan.obstacle()).isEmpty();
  }

  @Test
  void stepsAndSizesMayBeHuge() {
    Lifetimes huge =
        lifetimes(
            BufferLifetime.of("a", Long.MIN_VALUE, 1, 1L << 57),
            BufferLifetime.of("b", 0, Long.MAX_VALUE, (1L << 57) + 1).aligned(1L << 40),
            BufferLifetime.of("c", 5, 6, 1L << 56));
    assertThat(STEADY.plan(huge).peakBytes()).isEqualTo((1L << 58) + 1);
  }

  @Test
  void anOverfullStepIsNamedWithItsBuffers() {
    Lifetimes lifetimes =
        lifetimes(
            BufferLifetime.of("early", 0, 2, 900),
            BufferLifetime.of("small", 3, 9, 300),
            BufferLifetime.of("large", 7, 8, 800));
    Plan plan = STEADY.capacity(1000).plan(lifetimes);
    Obstacle obstacle = plan.obstacle().orElseThrow();
    assertThat(obstacle.step()).isEqualTo(7);
    assertThat(obstacle.ids()).containsExactly("large", "small");
    assertThat(obstacle)
        .hasToString(
            "Cannot fit in 1,000 bytes: at step 7, 2 buffers hold 1,100."
                + " They are 'large' (800), 'small' (300).");
    assertThat(plan.peakBytes()).isEqualTo(1100);
  }

  @Test
  void aProofBySearchNamesOnlyTheBuffersThatItNeeds() {
    Lifetimes lifetimes =
        lifetimes(
            BufferLifetime.of("pillar", 0, 9, 2).fixedAt(4),
            BufferLifetime.of("wide", 2, 4, 5),
            BufferLifetime.of("bystander", 5, 6, 1));
    Obstacle obstacle = STEADY.capacity(10).plan(lifetimes).obstacle().orElseThrow();
    assertThat(obstacle.ids()).containsExactly("wide", "pillar");
    assertThat(obstacle.step()).isEqualTo(2);
    assertThat(obstacle.toString()).contains("every placement of 2 buffers needs more");
  }

  @Test
  void runningOutOfWorkIsNoProof() {
    long boundBytes = STEADY.workLimit(0).plan(lifetimes(HARD)).lowerBoundBytes();
    Plan plan = STEADY.capacity(boundBytes).workLimit(50_000).plan(lifetimes(HARD));
    assertThat(plan.peakBytes()).isGreaterThan(boundBytes);
    assertThat(plan.obstacle()).isEmpty();
    assertThat(plan.isOptimal()).isFalse();
  }

  @Test
  void buffersThatInterlockShareTheirBytes() {
    Lifetimes lifetimes =
        lifetimes(
            BufferLifetime.of("moving", 0, 2, 30).withGap(0, 1, 0, 10).withGap(1, 2, 20, 30),
            BufferLifetime.of("between", 0, 2, 10));
    Plan plan = STEADY.plan(lifetimes);
    assertThat(plan.peakBytes()).isEqualTo(30);
    assertThat(plan.offset("between")).isEqualTo(10);
  }

  @Test
  void fixedBuffersThatOverlapAreRefused() {
    Lifetimes clash =
        lifetimes(
            BufferLifetime.of("a", 0, 5, 8).fixedAt(0), BufferLifetime.of("b", 3, 4, 8).fixedAt(4));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> STEADY.plan(clash))
        .withMessage("The buffers 'a' and 'b' both hold byte 4 at step 3");
  }

  @Test
  void oneThreadASeedAndAWorkLimitGiveTheSamePlanInAnyOrderOfRows() {
    Planner planner = STEADY.workLimit(300_000).seed(7);
    List<BufferLifetime> shuffled = new ArrayList<>(HARD);
    Collections.shuffle(shuffled, new Random(2));
    List<Long> first = offsets(planner.plan(lifetimes(HARD)), HARD);
    assertThat(offsets(planner.plan(lifetimes(shuffled)), HARD)).isEqualTo(first);
    assertThat(offsets(planner.seed(8).plan(lifetimes(HARD)), HARD)).isNotEqualTo(first);
  }

  @Test
  void partsThatShareNoStepAreEachSolvedAboveWhatOutlastsThem() {
    List<BufferLifetime> buffers =
        new ArrayList<>(List.of(BufferLifetime.of("weights", 0, 10_000, 1000)));
    for (int part = 0; part < 40; part++) {
      for (BufferLifetime tile : Cases.tiling(new Random(part), 16, 64)) {
        long shift = 16L * part;
        buffers.add(
            BufferLifetime.of(
                part + tile.id(), tile.lower() + shift, tile.upper() + shift, tile.byteSize()));
      }
    }
    assertThat(STEADY.workLimit(0).plan(lifetimes(buffers)).peakBytes()).isGreaterThan(1064);
    assertThat(ENDLESS.plan(lifetimes(buffers)).peakBytes()).isEqualTo(1064);
  }

  @Test
  void aLargeProblemWithEveryFeatureGetsAFirstPlanNearItsBound() {
    Plan plan = STEADY.workLimit(0).plan(lifetimes(Cases.withEveryFeature(50_000)));
    assertThat((double) plan.peakBytes() / plan.lowerBoundBytes()).isLessThan(1.2);
  }

  @Test
  void theTimeoutEndsASearchWithItsBestPlan() {
    List<Long> peaks = new ArrayList<>();
    Plan plan =
        ENDLESS
            .timeout(Duration.ofMillis(300))
            .listener((peakBytes, _) -> peaks.add(peakBytes))
            .plan(lifetimes(HARD));
    assertThat(peaks).isSortedAccordingTo(Collections.reverseOrder());
    assertThat(plan.peakBytes()).isLessThanOrEqualTo(peaks.getLast());
    assertThat(plan.isOptimal()).isFalse();
  }

  @Test
  void anInterruptEndsASearchAndStaysSet() {
    AtomicInteger calls = new AtomicInteger();
    Planner.Listener interrupter =
        (_, _) -> {
          if (calls.incrementAndGet() == 2) {
            Thread.currentThread().interrupt();
          }
        };
    Plan plan = ENDLESS.listener(interrupter).plan(lifetimes(HARD));
    assertThat(Thread.interrupted()).isTrue();
    assertThat(plan.isOptimal()).isFalse();
  }

  @Test
  void aListenerThatThrowsEndsTheSearch() {
    AtomicInteger calls = new AtomicInteger();
    Planner.Listener thrower =
        (_, _) -> {
          if (calls.incrementAndGet() == 2) {
            throw new IllegalStateException("enough");
          }
        };
    assertThatThrownBy(() -> ENDLESS.listener(thrower).plan(lifetimes(HARD))).hasMessage("enough");
  }

  @Test
  void badSettingsAreRefused() {
    assertThatIllegalArgumentException().isThrownBy(() -> STEADY.capacity(-1));
    assertThatIllegalArgumentException().isThrownBy(() -> STEADY.threads(0));
    assertThatIllegalArgumentException().isThrownBy(() -> STEADY.workLimit(-1));
    assertThatIllegalArgumentException().isThrownBy(() -> STEADY.timeout(Duration.ofNanos(-1)));
  }
}
