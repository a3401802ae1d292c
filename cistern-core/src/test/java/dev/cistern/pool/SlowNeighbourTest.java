package dev.cistern.pool;

import static dev.cistern.testing.Sizes.KIB;
import static dev.cistern.testing.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.cistern.Allocator;
import dev.cistern.LeakException;
import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.MemoryExhaustedException.Reason;
import dev.cistern.Request;
import dev.cistern.host.Host;
import dev.cistern.spi.Block;
import dev.cistern.spi.MemoryResource;
import dev.cistern.spi.TrackedResource;
import dev.cistern.testing.FakeQueue;
import dev.cistern.testing.Threads;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * One thread that is stuck in a backend or a reclaimer, or that waits, must not hold up the others.
 */
@Timeout(60)
final class SlowNeighbourTest {
  private static final Duration FOREVER = Duration.ofDays(1);

  /** Host memory whose calls, once armed, block until they are let go. */
  private static final class StuckMemory implements MemoryResource {
    final CountDownLatch entered = new CountDownLatch(1);
    final CompletableFuture<Void> released = new CompletableFuture<>();
    volatile boolean isArmed;

    @Override
    public Block allocate(long byteSize, long byteAlignment) {
      block();
      return Host.memory().allocate(byteSize, byteAlignment);
    }

    @Override
    public void free(Block block) {
      block();
      Host.memory().free(block);
    }

    @Override
    public boolean isHostAccessible() {
      return true;
    }

    @Override
    public boolean isDeviceAccessible() {
      return false;
    }

    private void block() {
      if (isArmed) {
        entered.countDown();
        released.join();
      }
    }
  }

  private final StuckMemory memory = new StuckMemory();

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aDeadlineAndAnInterruptCoverAnotherThreadsBackendCall(boolean isStacked) throws Exception {
    try (MemoryPool lower = MemoryPool.builder(memory).build();
        MemoryPool upper = MemoryPool.builder(TrackedResource.of(lower.asResource())).build()) {
      MemoryPool pool = isStacked ? upper : lower;
      memory.isArmed = true;
      var stuck = Threads.start(() -> lower.allocate(8 * MIB));
      memory.entered.await();

      assertThat(pool.tryAllocate(4 * MIB)).isNull();
      MemoryExhaustedException late =
          assertThrows(
              MemoryExhaustedException.class,
              () -> pool.allocate(Request.of(4 * MIB), Duration.ofMillis(10)));
      assertThat(late.reason()).isEqualTo(Reason.TIMEOUT);
      assertThat(late).hasMessageContaining("another thread's call to");
      var patient = Threads.start(() -> pool.allocate(Request.of(4 * MIB), FOREVER)).parked();
      patient.thread().interrupt();
      assertThrows(InterruptedException.class, patient::result);

      memory.released.complete(null);
      stuck.result().close();
    }
  }

  @Test
  void aStuckFreeDelaysNoOtherPoolsIdleRelease() throws InterruptedException {
    Duration idle = Duration.ofMillis(20);
    try (MemoryPool slow = MemoryPool.builder(memory).releaseIdleAfter(idle).build();
        MemoryPool other = MemoryPool.builder(Host.memory()).releaseIdleAfter(idle).build()) {
      try (MemoryBuffer _ = slow.allocate(4 * MIB)) {
        memory.isArmed = true;
      }
      memory.entered.await();
      try {
        other.allocate(4 * MIB).close();
        Threads.eventually(() -> other.stats().heldBytes() == 0);
      } finally {
        memory.released.complete(null);
      }
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aReclaimerMayWaitForAWorkerThatNeedsMemoryItself(boolean isTimed)
      throws InterruptedException {
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).limit(4 * MIB).build();
        ExecutorService worker = Executors.newSingleThreadExecutor()) {
      MemoryBuffer cached = pool.allocate(4 * MIB);
      Runnable flush =
          () -> {
            try {
              assertThrows(MemoryExhaustedException.class, () -> pool.allocate(64 * KIB));
            } finally {
              cached.close();
            }
          };
      pool.addReclaimer(
          _ -> {
            CompletableFuture.runAsync(flush, worker).join();
            return 4 * MIB;
          });
      (isTimed ? pool.allocate(Request.of(MIB), Duration.ofSeconds(1)) : pool.allocate(MIB))
          .close();
      assertThat(cached.isOpen()).isFalse();
    }
  }

  @Test
  void aWaiterIsNotWokenByClosesThatCannotHelpIt() throws Exception {
    Budget roomy = Budget.of("roomy", 1024 * MIB);
    try (MemoryPool full = MemoryPool.builder(Host.memory()).limit(8 * MIB).budget(roomy).build();
        MemoryPool sibling = MemoryPool.builder(Host.memory()).budget(roomy).build()) {
      AtomicInteger attempts = new AtomicInteger();
      full.addReclaimer(
          _ -> {
            attempts.incrementAndGet();
            return 0;
          });
      MemoryBuffer held = full.allocate(6 * MIB);
      long startNanos = System.nanoTime();
      var waiter = Threads.start(() -> full.allocate(Request.of(4 * MIB), FOREVER)).parked();
      for (int count = 0; count < 200_000; count++) {
        full.allocate(256).close();
        sibling.allocate(256).close();
      }
      // It polls every 20 ms, so the bound grows with the time taken and holds on any machine.
      assertThat(attempts.get())
          .isLessThan(10 + (int) ((System.nanoTime() - startNanos) / 10_000_000));
      held.close();
      waiter.result().close();
    }
  }

  @Test
  void aDeadlineCoversAnotherThreadsReclaimerThatKeepsRunning() throws Exception {
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).limit(4 * MIB).build()) {
      MemoryBuffer cached = pool.allocate(4 * MIB);
      pool.addReclaimer(
          _ -> {
            memory.entered.countDown();
            while (!memory.released.isDone()) {
              Thread.onSpinWait();
            }
            cached.close();
            return 4 * MIB;
          });
      var first = Threads.start(() -> pool.allocate(MIB));
      memory.entered.await();
      try {
        assertThrows(
            MemoryExhaustedException.class,
            () -> pool.allocate(Request.of(MIB), Duration.ofMillis(1200)));
      } finally {
        memory.released.complete(null);
      }
      first.result().close();
    }
  }

  @Test
  void aReclaimerMayWaitForAWorkerThatIsAlreadyQueuedBehindItsCaller() throws Exception {
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).limit(8 * MIB).build()) {
      MemoryBuffer cached = pool.allocate(6 * MIB);
      var first = Threads.start(() -> pool.allocate(Request.of(4 * MIB), FOREVER)).parked();
      var worker = Threads.start(() -> pool.allocate(Request.of(64 * KIB), FOREVER)).parked();
      pool.addReclaimer(
          _ -> {
            assertDoesNotThrow(worker::result).close();
            cached.close();
            return 6 * MIB;
          });
      first.result().close();
    }
  }

  @Test
  void anOverdrawnPoolGivesBackWhatClosedDuringAnotherThreadsFree() throws Exception {
    Budget budget = Budget.of("budget", 64 * MIB);
    try (MemoryPool pool =
        MemoryPool.builder(memory)
            .budget(budget)
            .releaseIdleAfter(ChronoUnit.FOREVER.getDuration())
            .build()) {
      MemoryBuffer first = pool.allocate(4 * MIB);
      MemoryBuffer second = pool.allocate(4 * MIB);
      budget.setLimit(MIB);
      memory.isArmed = true;
      var stuck = Threads.start(Executors.callable(first::close));
      memory.entered.await();
      second.close();
      memory.released.complete(null);
      stuck.result();
      Threads.eventually(() -> budget.usedBytes() == 0);
    }
  }

  @Test
  void aClosedPoolGivesBackWhatAViewCollectsDuringAnotherThreadsFree() throws Exception {
    MemoryPool pool = MemoryPool.builder(memory).build();
    FakeQueue queue = new FakeQueue();
    Allocator view = pool.on(queue);
    MemoryBuffer queued = view.allocate(4 * MIB);
    MemoryBuffer plain = pool.allocate(4 * MIB);
    assertThrows(LeakException.class, pool::close);
    queue.busy();
    queued.close();
    memory.isArmed = true;
    var stuck = Threads.start(Executors.callable(plain::close));
    memory.entered.await();
    queue.finish();
    view.close();
    memory.released.complete(null);
    stuck.result();
    Threads.eventually(() -> pool.stats().heldBytes() == 0);
  }
}
