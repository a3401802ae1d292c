package dev.cistern.spill;

import static dev.cistern.testing.Sizes.KIB;
import static dev.cistern.testing.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.cistern.Allocator;
import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.MemoryExhaustedException.Reason;
import dev.cistern.Request;
import dev.cistern.host.Host;
import dev.cistern.pool.Budget;
import dev.cistern.pool.MemoryPool;
import dev.cistern.spi.Reclaimer;
import dev.cistern.testing.FakeMemory;
import dev.cistern.testing.FakeQueue;
import dev.cistern.testing.Threads;
import dev.cistern.testing.Threads.Started;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.IntFunction;
import org.junit.jupiter.api.Test;

/** Callers with deadlines, competing with a store's other users. */
final class FairnessTest extends Rig {
  private static Started<MemoryBuffer> waiter(Allocator from, long byteSize) throws Exception {
    return Threads.start(() -> from.allocate(Request.of(byteSize), FOREVER)).parked();
  }

  private static void cancel(Started<?> waiter) {
    waiter.thread().interrupt();
    assertThrows(InterruptedException.class, waiter::result);
  }

  /** Keeps one holding open at all times, until a new one is refused. Returns the last one. */
  private static AutoCloseable overlapUntilRefused(
      AutoCloseable first, IntFunction<AutoCloseable> next) throws Exception {
    AutoCloseable last = first;
    for (int round = 1; ; round++) {
      assertThat(Thread.interrupted()).as("timed out").isFalse();
      try {
        AutoCloseable later = next.apply(round);
        last.close();
        last = later;
      } catch (MemoryExhaustedException refusal) {
        assertThat(refusal.reason()).isEqualTo(Reason.EARLIER_REQUEST);
        return last;
      }
    }
  }

  @Test
  void overlappingLeasesOfResidentDataDoNotStarveAWaiter() throws Exception {
    for (Allocator tier : List.of(host(4 * MIB), exactly(4 * MIB))) {
      List<Spillable> all = allWritten(store(tier), 4, MIB);
      Lease first = all.getFirst().read();
      Started<MemoryBuffer> large = waiter(tier, 4 * MIB);
      overlapUntilRefused(first, round -> all.get(round % 4).read()).close();
      large.result().close();
      checkAll(all);
    }
  }

  @Test
  void idleDataDoesNotHideThatOnlyLaterBuffersAreInAWaitersWay() throws Exception {
    MemoryPool pool = host(8 * MIB);
    List<Spillable> all = allWritten(store(pool), 5, MIB);
    MemoryBuffer first = pool.allocate(MIB);
    Started<MemoryBuffer> large = waiter(pool, 8 * MIB);
    overlapUntilRefused(first, _ -> pool.allocate(MIB)).close();
    large.result().close();
    checkAll(all);
  }

  @Test
  void overlappingReservationsDoNotStarveAWaiter() throws Exception {
    Budget budget = Budget.of("all", 4 * MIB);
    MemoryPool pool = closedAfter(MemoryPool.builder(Host.memory()).budget(budget).build());
    Budget.Reservation first = budget.reserve("runtime", MIB);
    Started<MemoryBuffer> large = waiter(pool, 4 * MIB);
    try (AutoCloseable _ = overlapUntilRefused(first, _ -> budget.reserve("runtime", MIB))) {
      assertThat(assertThrows(MemoryExhaustedException.class, () -> budget.reserve("more", 1)))
          .hasMessageContainingAll("kept for an earlier request", "1 MiB of the budget is used");
    }
    large.result().close();
  }

  @Test
  void whoeverHoldsAnOlderLeaseMayGoOnBesideAWaiter() throws Exception {
    MemoryPool pool = host(4 * MIB);
    SpillStore store = store(pool);
    List<Spillable> all = allWritten(store, 8, MIB);
    Started<MemoryBuffer> large;
    try (Lease _ = all.getFirst().read()) {
      large = waiter(pool, 4 * MIB);
      for (int round = 0; round < 10; round++) {
        checkAll(all);
      }
      store.leaseAll(List.of(Access.read(all.getFirst())), Duration.ZERO).close();
    }
    large.result().close();
  }

  @Test
  void aLeaseOfManyPiecesIsServedWhileOthersKeepMovingThem() throws Exception {
    SpillStore store = store(exactly(400 * KIB));
    List<Spillable> all = allWritten(store, 800, KIB);
    List<Access> many = all.subList(0, 300).stream().map(Access::read).toList();
    AtomicBoolean done = new AtomicBoolean();
    Threads.together(
        32,
        index -> {
          if (index == 0) {
            try {
              for (int round = 0; round < 10; round++) {
                store.leaseAll(many).close();
              }
            } finally {
              done.set(true);
            }
          }
          for (Random random = new Random(index); !done.get(); ) {
            int pick = random.nextInt(all.size());
            check(all.get(pick), pick);
          }
        });
  }

  @Test
  void aRequestWithADeadlineWaitsForNoVictimsQueue() throws Exception {
    FakeQueue queue = new FakeQueue();
    MemoryPool device = pool(FakeMemory.paged(4 * KIB), 2 * MIB);
    List<Spillable> all = allWritten(store(closedAfter(device.on(queue))), 2, MIB);
    all.get(0).read(queue.busy()).close();
    all.get(1).read(new FakeQueue()).close();
    int awaits = queue.awaits();
    try (MemoryBuffer _ = device.allocate(Request.of(MIB), Duration.ZERO)) {
      assertThat(evicted(all)).containsExactly(1);
      assertThat(
              assertThrows(
                      MemoryExhaustedException.class,
                      () -> device.allocate(Request.of(MIB), Duration.ofMillis(1)))
                  .reason())
          .isEqualTo(Reason.TIMEOUT);
      assertThat(queue.awaits()).isEqualTo(awaits);
      Started<MemoryBuffer> patient = waiter(device, MIB);
      assertThat(patient.task()).isNotDone();
      queue.finish();
      patient.result().close();
    }
    checkAll(all);
  }

  @Test
  void closingAStoreEndsTheWaitsOfItsCallers() throws Exception {
    Allocator tier = exactly(MIB);
    SpillStore store = builder(tier).build();
    List<Access> access = List.of(Access.read(written(store, MIB, 1)));
    try (MemoryBuffer _ = tier.allocate(MIB)) {
      Started<MemoryBuffer> first = waiter(tier, MIB);
      var leasing = Threads.start(() -> store.leaseAll(access, FOREVER)).parked();
      var allocating = Threads.start(() -> store.allocate(Request.of(1), FOREVER)).parked();
      store.close();
      assertThrows(IllegalStateException.class, leasing::result);
      assertThrows(IllegalStateException.class, allocating::result);
      cancel(first);
    }
  }

  @Test
  void aWaiterForAQuotaFindsAStoreOrAReclaimerThatComesLater() throws Exception {
    Allocator tier = exactly(MIB);
    MemoryBuffer cached = tier.allocate(MIB);
    Started<MemoryBuffer> first = waiter(tier, MIB);
    Reclaimer reclaimer =
        _ -> {
          cached.close();
          return MIB;
        };
    tier.addReclaimer(reclaimer);
    MemoryBuffer held = first.result();
    tier.removeReclaimer(reclaimer);
    Started<MemoryBuffer> second = waiter(tier, MIB);
    store(tier).adopt(held);
    second.result().close();
  }
}
