package dev.cistern.spill;

import static dev.cistern.testing.Sizes.GIB;
import static dev.cistern.testing.Sizes.KIB;
import static dev.cistern.testing.Sizes.MIB;
import static dev.cistern.testing.Threads.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.MemoryExhaustedException.Reason;
import dev.cistern.Request;
import dev.cistern.host.Host;
import dev.cistern.pool.Budget;
import dev.cistern.pool.MemoryPool;
import dev.cistern.pool.Strategy;
import dev.cistern.spi.BudgetParent;
import dev.cistern.testing.Threads;
import java.io.IOException;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

final class BudgetParentTest extends Rig {
  private final Lender lender = new Lender(8 * MIB);
  private final Budget budget = Budget.of("task", 64 * MIB, lender);
  private final MemoryPool pool = closedAfter(under(budget).build());

  private static MemoryPool.Builder under(Budget budget) {
    return MemoryPool.builder(Host.memory()).name("main").budget(budget);
  }

  @AfterEach
  @Override
  void nothingLeaks() throws Exception {
    super.nothingLeaks();
    eventually(() -> lender.lentBytes == 0);
    assertThat(budget.grantedBytes()).isZero();
  }

  @Test
  void theParentIsAskedOnceForEachChunk() {
    for (int index = 0; index < 48; index++) {
      closedAfter(pool.allocate(64 * KIB));
      assertThat(lender.lentBytes).isGreaterThanOrEqualTo(pool.stats().heldBytes());
    }
    assertThat(lender.acquisitions).isEqualTo(3);
    assertThat(budget.grantedBytes()).isEqualTo(3 * MIB);
  }

  static Stream<Strategy> strategies() {
    return Stream.of(
        Strategy.auto(), Strategy.buddy(), Strategy.slabs(32 * MIB), Strategy.passThrough());
  }

  @ParameterizedTest
  @MethodSource("strategies")
  void everyWayToAskBorrows(Strategy strategy) throws InterruptedException {
    lender.capacityBytes = GIB;
    MemoryPool own = closedAfter(under(budget.child("inner", GIB)).strategy(strategy).build());
    MemoryPool upper =
        closedAfter(MemoryPool.builder(own.asResource()).strategy(Strategy.passThrough()).build());
    for (int round = 0; round < 8; round++) {
      assertThat(closedAfter(own.tryAllocate(256 * KIB))).isNotNull();
      closedAfter(own.allocate(Request.of(256 * KIB), FOREVER));
      closedAfter(own.child("child", GIB)).allocate(256 * KIB).close();
      closedAfter(upper.allocate(256 * KIB));
      closedAfter(budget.reserve("foreign", MIB));
    }
    closedAfter(under(budget).limit(4 * MIB).preallocate().build());
    assertThat(budget.usedBytes()).isBetween(18 * MIB, lender.lentBytes);
  }

  @Test
  void aRefusalNamesTheParentAndItsCreditGoesBack() throws InterruptedException {
    closedAfter(pool.allocate(6 * MIB));
    MemoryExhaustedException refusal =
        assertThrows(MemoryExhaustedException.class, () -> pool.allocate(4 * MIB));
    assertThat(refusal.reason()).isEqualTo(Reason.BUDGET);
    assertThat(refusal.limitName()).isEqualTo("the lender");
    assertThat(refusal).hasMessageContainingAll("the lender grants no more than", "main 6 MiB");
    eventually(() -> lender.lentBytes == 6 * MIB);
  }

  @Test
  void whatAnOwnLimitRefusesIsNeverAskedFor() {
    MemoryPool small = closedAfter(under(budget).limit(4 * MIB).build());
    closedAfter(small.allocate(3 * MIB));
    assertThat(assertThrows(MemoryExhaustedException.class, () -> small.allocate(2 * MIB)).reason())
        .isEqualTo(Reason.LIMIT);
    assertThat(assertThrows(MemoryExhaustedException.class, () -> pool.allocate(GIB)).reason())
        .isEqualTo(Reason.TOO_LARGE);
    assertThat(lender.acquisitions).isEqualTo(1);
  }

  @Test
  void neitherTryAllocateNorAStoresOwnMoveWaitsInTheParent() {
    lender.waitsForRoom = true;
    assertThat(pool.tryAllocate(9 * MIB)).isNull();
    List<Spillable> all = allWritten(store(exactly(MIB), pool), 16, MIB);
    assertThat(evicted(all)).hasSize(7);
    assertThat(lender.acquisitions).isZero();
    checkAll(all);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aStoreGrowsUntilTheParentSaysNoAndThenEvicts(boolean parentAsksBack) {
    lender.whenShort = parentAsksBack ? budget::giveBack : _ -> {};
    List<Spillable> all = allWritten(store(pool), 80, MIB);
    assertThat(evicted(all)).hasSize(72);
    checkAll(all);
    assertThat(pool.stats().peakHeldBytes()).isEqualTo(8 * MIB);
  }

  @Test
  void givingBackTakesCachesThenEvictsButNeverLiveMemory() {
    closedAfter(pool.allocate(2 * MIB));
    List<Spillable> all = allWritten(store(pool), 4, MIB);
    pool.allocate(2 * MIB).close();
    pool.addReclaimer(
        _ -> {
          throw new AssertionError("A reclaimer ran under the parent's lock.");
        });

    assertThat(budget.giveBack(2 * MIB)).isEqualTo(2 * MIB);
    assertThat(evicted(all)).isEmpty();
    assertThat(budget.giveBack(3 * MIB)).isEqualTo(3 * MIB);
    assertThat(evicted(all)).containsExactly(0, 1, 2);
    assertThat(budget.giveBack(Long.MAX_VALUE)).isEqualTo(MIB);
    assertThat(lender.lentBytes).isEqualTo(2 * MIB).isEqualTo(pool.stats().heldBytes());
    checkAll(all);
  }

  @Test
  void aThreadThatWaitsInTheParentHoldsUpNoOther() throws Exception {
    lender.waitsForRoom = true;
    MemoryBuffer first = pool.allocate(7 * MIB);
    Threads.Started<MemoryBuffer> waiter = Threads.start(() -> pool.allocate(4 * MIB)).parked();
    pool.allocate(100).close();
    first.closeEagerly();
    waiter.result().close();
  }

  @Test
  void creditThatGoesBackWhileARequestIsInTheParentIsAskedForAgain() {
    lender.capacityBytes = 6 * MIB;
    pool.allocate(6 * MIB).close();
    lender.whenShort =
        _ -> {
          budget.giveBack(6 * MIB);
          lender.capacityBytes = 8 * MIB;
        };
    pool.allocate(7 * MIB).close();
    assertThat(pool.stats().peakHeldBytes()).isEqualTo(7 * MIB);
  }

  @Test
  void anInterruptInTheParentCancelsOnlyThatRequest() throws Exception {
    lender.waitsForRoom = true;
    Threads.Started<Boolean> waiter =
        Threads.start(
                () -> {
                  assertThrows(CancellationException.class, () -> pool.allocate(9 * MIB));
                  return Thread.interrupted();
                })
            .parked();
    waiter.thread().interrupt();
    assertThat(waiter.result()).isTrue();
    pool.allocate(8 * MIB).close();
  }

  @Test
  void theParentAsksUnderItsLockWhileOthersAllocateAndFree() throws Exception {
    lender.whenShort = budget::giveBack;
    SpillStore store = store(pool);
    AtomicInteger working = new AtomicInteger(3);
    Threads.together(
        4,
        index -> {
          Random random = new Random(index);
          while (index == 3 && working.get() > 0) {
            synchronized (lender) {
              budget.giveBack(random.nextLong(1, 4 * MIB));
              assertThat(lender.lentBytes).isGreaterThanOrEqualTo(pool.stats().heldBytes());
            }
            Thread.sleep(1);
          }
          if (index < 3) {
            try {
              for (int round = 0; round < 8; round++) {
                List<Spillable> all = allWritten(store, 16, random.nextLong(1, 512 * KIB));
                pool.allocate(Request.of(256 * KIB).dedicated()).close();
                checkAll(all);
                all.forEach(Spillable::close);
              }
            } finally {
              working.decrementAndGet();
            }
          }
        });
  }

  @Test
  void givingBackDoesNotWaitForAMoveAndSurvivesAnInterrupt() throws Exception {
    List<Spillable> all = allWritten(faulty(builder(pool)), 1, 4 * MIB);
    CountDownLatch writing = new CountDownLatch(1);
    CountDownLatch resume = new CountDownLatch(1);
    channel.beforeWrite =
        (_, _) -> {
          writing.countDown();
          resume.await();
        };
    Threads.Started<Boolean> first =
        Threads.start(() -> budget.giveBack(4 * MIB) == 0 && Thread.interrupted());
    writing.await();
    assertThat(budget.giveBack(4 * MIB)).isZero();
    first.thread().interrupt();
    eventually(() -> !first.thread().isInterrupted());
    resume.countDown();
    assertThat(first.result()).isTrue();
    assertThat(lender.lentBytes).isEqualTo(4 * MIB);
    checkAll(all);
  }

  @Test
  void aFailedWriteGivesBackOnlyWhatWasFree() {
    List<Spillable> all = allWritten(faulty(builder(pool)), 2, 2 * MIB);
    pool.allocate(2 * MIB).close();
    channel.beforeWrite =
        (_, _) -> {
          throw new IOException("No space left on device");
        };
    assertThat(budget.giveBack(6 * MIB)).isEqualTo(2 * MIB);
    checkAll(all);
  }

  @Test
  void aFaultyParentLosesNoByte() {
    AtomicBoolean fails = new AtomicBoolean(true);
    Budget odd =
        Budget.of(
            "odd",
            GIB,
            new BudgetParent() {
              @Override
              public long acquire(long wantedBytes) {
                return wantedBytes > 8 * MIB ? wantedBytes + 1 : wantedBytes;
              }

              @Override
              public void release(long byteSize) {
                if (fails.get()) {
                  throw new ArithmeticException();
                }
              }
            });
    assertThatIllegalStateException().isThrownBy(() -> odd.reserve("greedy", 9 * MIB));
    closedAfter(odd.reserve("modest", MIB));
    assertThrows(ArithmeticException.class, () -> odd.giveBack(MIB));
    assertThat(odd.grantedBytes()).isEqualTo(8 * MIB);
    fails.set(false);
    assertThat(odd.giveBack(GIB)).isEqualTo(7 * MIB);
  }

  @Test
  void onlyABudgetWithAParentGivesBack() {
    assertThatIllegalStateException().isThrownBy(() -> budget.child("inner", MIB).giveBack(1));
    assertThatIllegalArgumentException().isThrownBy(() -> budget.giveBack(-1));
  }
}
