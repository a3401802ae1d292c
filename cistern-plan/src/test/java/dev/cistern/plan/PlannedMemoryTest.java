package dev.cistern.plan;

import static dev.cistern.plan.Cases.STEADY;
import static dev.cistern.plan.Cases.lifetimes;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.cistern.Allocator;
import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.host.Host;
import dev.cistern.pool.MemoryPool;
import dev.cistern.pool.Strategy;
import dev.cistern.spi.MemoryResource;
import dev.cistern.testing.FakeMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

final class PlannedMemoryTest {
  private static final int STEPS = 20;

  static Stream<Arguments> pools() {
    return Stream.of(
            Strategy.auto(),
            Strategy.buddy(),
            Strategy.regions(),
            Strategy.slabs(1 << 20),
            Strategy.passThrough())
        .flatMap(
            strategy ->
                Stream.of(Host.memory(), FakeMemory.paged(1 << 16), FakeMemory.blocks())
                    .map(memory -> Arguments.of(memory, strategy)));
  }

  /// Odd sizes and alignments up to four pages, so that padding matters.
  private static Plan awkwardPlan(long seed) {
    Random random = new Random(seed);
    List<BufferLifetime> buffers = new ArrayList<>();
    for (int id = 0; id < 30; id++) {
      int lower = random.nextInt(STEPS);
      buffers.add(
          BufferLifetime.of(
                  "" + id, lower, random.nextInt(lower, STEPS) + 1, random.nextInt(1, 5000))
              .aligned(1L << random.nextInt(15)));
    }
    return STEADY.workLimit(5000).plan(lifetimes(buffers));
  }

  @ParameterizedTest
  @MethodSource("pools")
  void aQuotaOfTheReportedSizeServesEveryBufferAlignedAndIntact(
      MemoryResource resource, Strategy strategy) {
    Plan plan = awkwardPlan(1);
    try (MemoryPool pool = MemoryPool.builder(resource).strategy(strategy).build();
        MemoryBuffer spoilsTheAlignment = pool.allocate(100_001);
        Allocator quota = pool.child("model", plan.peakBytes());
        PlannedMemory memory = plan.allocate(quota)) {
      assertThat(quota.tryAllocate(1)).isNull();
      run(plan, memory);
      assertThat(quota.stats().liveBuffers()).isEqualTo(1);
    }
  }

  @ParameterizedTest
  @MethodSource("pools")
  void aPoolWithTheReportedLimitServesThePlan(MemoryResource resource, Strategy strategy) {
    for (long byteSize : new long[] {0, 1, 40, 45_001, 5_000_001}) {
      for (long alignment : new long[] {1, 256, 1 << 14, 1 << 22}) {
        Plan plan =
            STEADY.plan(lifetimes(BufferLifetime.of("1", 0, 1, byteSize).aligned(alignment)));
        long limitBytes = plan.poolLimitBytes(resource);
        try (MemoryPool pool =
                MemoryPool.builder(resource).strategy(strategy).limit(limitBytes).build();
            PlannedMemory memory = plan.allocate(pool);
            MemoryBuffer buffer = memory.buffer("1")) {
          assertThat(buffer.address() % alignment).isZero();
          assertThat(pool.stats().heldBytes()).isEqualTo(limitBytes);
        }
      }
    }
  }

  /// Wrapped memory is used in multiples of 64 bytes.
  @Test
  void anArenaOfTheReportedSizeAndAlignmentServesThePlan() {
    for (int seed = 0; seed < 10; seed++) {
      Plan plan = awkwardPlan(seed);
      long byteSize = Math.ceilDiv(plan.peakBytes(), 64) * 64;
      try (Arena arena = Arena.ofShared();
          MemoryPool pool =
              MemoryPool.builder(Host.wrap(arena.allocate(byteSize, plan.byteAlignment())))
                  .build();
          PlannedMemory memory = plan.allocate(pool)) {
        run(plan, memory);
      }
    }
  }

  @Test
  void memoryRunsOutOnlyAtTheStart() {
    Plan plan = awkwardPlan(1);
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).build();
        Allocator quota = pool.child("model", plan.peakBytes() - 1)) {
      assertThatThrownBy(() -> plan.allocate(quota)).isInstanceOf(MemoryExhaustedException.class);
    }
  }

  @Test
  void aViewIsAPartOfItsOwnerAndKeepsTheMemoryAlive() {
    Lifetimes lifetimes =
        OperatorGraph.create().buffer("x", 8, 1).view("tail", "x", 6, 2).input("x").lifetimes();
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).build()) {
      PlannedMemory memory = STEADY.plan(lifetimes).allocate(pool);
      try (MemoryBuffer whole = memory.buffer("x");
          MemoryBuffer tail = memory.buffer("tail")) {
        assertThatIllegalArgumentException().isThrownBy(() -> memory.buffer("y"));
        memory.close();
        assertThatIllegalStateException().isThrownBy(() -> memory.buffer("x"));
        whole.copyFrom(MemorySegment.ofArray(new byte[] {0, 1, 2, 3, 4, 5, 6, 7}));
        assertThat(contents(tail)).containsExactly(6, 7);
      }
      assertThat(pool.stats().liveBytes()).isZero();
    }
  }

  /// Fills each buffer at its first step, and looks at it after its last.
  private static void run(Plan plan, PlannedMemory memory) {
    for (int step = 0; step <= STEPS; step++) {
      for (BufferLifetime planned : plan.lifetimes().buffers()) {
        if (planned.upper() == step) {
          try (MemoryBuffer buffer = memory.buffer(planned.id())) {
            assertThat(contents(buffer)).containsOnly(Byte.parseByte(planned.id()));
          }
        }
      }
      for (BufferLifetime planned : plan.lifetimes().buffers()) {
        if (planned.lower() == step) {
          try (MemoryBuffer buffer = memory.buffer(planned.id())) {
            assertThat(buffer.byteSize()).isEqualTo(planned.byteSize());
            assertThat(buffer.address() % planned.byteAlignment()).isZero();
            buffer.fill(Byte.parseByte(planned.id()));
          }
        }
      }
    }
  }

  private static byte[] contents(MemoryBuffer buffer) {
    byte[] contents = new byte[(int) buffer.byteSize()];
    buffer.copyTo(MemorySegment.ofArray(contents));
    return contents;
  }
}
