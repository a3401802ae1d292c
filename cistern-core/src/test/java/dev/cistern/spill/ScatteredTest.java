package dev.cistern.spill;

import static dev.cistern.testing.Sizes.KIB;
import static dev.cistern.testing.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.host.Host;
import dev.cistern.pool.MemoryPool;
import dev.cistern.pool.Strategy;
import dev.cistern.spill.SpillStats.Step;
import dev.cistern.testing.FakeMemory;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Victims that make usable room only if their neighbours are evicted too. */
final class ScatteredTest extends Rig {
  private static final long TIER_BYTES = 64 * MIB;

  static Stream<Arguments> pools() {
    return Stream.of(
        Arguments.of(Strategy.auto(), false, 4 * KIB, 64 * KIB),
        Arguments.of(Strategy.auto(), true, 4 * KIB, 256 * KIB),
        Arguments.of(Strategy.auto(), true, 16 * KIB, 64 * KIB),
        Arguments.of(Strategy.regions(), true, 4 * KIB, 64 * KIB),
        Arguments.of(Strategy.buddy(), true, 4 * KIB, 64 * KIB),
        Arguments.of(Strategy.slabs(TIER_BYTES), true, 4 * KIB, 0));
  }

  @ParameterizedTest
  @MethodSource("pools")
  void aLargerRequestEvictsAFewTimesItsSizeAtMost(
      Strategy strategy, boolean isFixed, long pieceBytes, long unitBytes) {
    MemoryPool.Builder builder =
        MemoryPool.builder(Host.memory()).strategy(strategy).limit(TIER_BYTES);
    MemoryPool pool = closedAfter((isFixed ? builder.preallocate() : builder).build());
    SpillStore store = store(pool);
    List<Spillable> all = new ArrayList<>();
    while (store.stats().count(Step.EVICT) == 0) {
      all.add(store.allocate(pieceBytes));
    }
    all.removeIf(data -> data.tier().isEmpty());
    Collections.shuffle(all, new Random(1));
    all.forEach(data -> data.read().close());
    long maxBytes = 3 * (unitBytes == 0 ? pool.stats().pageBytes() : unitBytes);
    for (int request = 0; request < (unitBytes == 0 ? 1 : 10); request++) {
      long before = store.stats().count(Step.EVICT);
      closedAfter(pool.allocate(64 * KIB));
      assertThat((store.stats().count(Step.EVICT) - before) * pieceBytes)
          .isLessThanOrEqualTo(maxBytes);
    }
  }

  @Test
  void buddiesGoOnlyAsAnAlignedPair() {
    MemoryPool pool =
        closedAfter(
            MemoryPool.builder(FakeMemory.blocks())
                .strategy(Strategy.buddy())
                .limit(8 * MIB)
                .preallocate()
                .build());
    List<Spillable> all = allWritten(store(pool), 8, MIB);
    IntStream.of(1, 2, 5, 4, 0, 3, 6, 7).forEach(index -> check(all.get(index), index));
    pool.allocate(2 * MIB).close();
    assertThat(evicted(all)).containsExactly(4, 5);
  }

  @Test
  void aFullDiskStillLetsCleanDataGoFromBehindMuchDirtyData() {
    SpillStore store = build(SpillStore.builder().tier(exactly(3001 * 64)).disk(folder, 0));
    List<Spillable> dirty = allWritten(store, 3000, 64);
    Spillable blank = store.allocate(64);
    store.allocate(64).close();
    assertThat(blank.tier()).isEmpty();
    checkAll(dirty);
  }

  @Test
  void manyVictimsThatAreTooLargeForTheDiskDoNotStopOneThatFits() {
    SpillStore store = build(SpillStore.builder().tier(exactly(2000)).disk(folder, 50));
    IntStream.range(0, 20).forEach(index -> written(store, 100 - index, index));
    Spillable small = written(store, 50, 1);
    store.allocate(190).close();
    assertThat(small.tier()).isEmpty();
    check(small, 1);
  }
}
