package dev.cistern.benchmarks.pressure;

import dev.cistern.MemoryBuffer;
import dev.cistern.Request;
import dev.cistern.benchmarks.contenders.Entrant;
import dev.cistern.host.Host;
import dev.cistern.pool.Budget;
import dev.cistern.pool.MemoryPool;
import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/// One operation allocates and closes 256 B in one of two pools under a roomy budget. Another
/// thread may be waiting for room under either pool's own limit.
@State(Scope.Thread)
@SuppressWarnings("NullAway.Init") // JMH calls the setup.
public class AllocationBesideWaiter {
  private static final long LIMIT_BYTES = 64L << 20;

  /// The pool in which a thread waits.
  public enum Waiter {
    NONE,
    SIBLING,
    SAME
  }

  @Param("CISTERN")
  public Entrant entrant;

  @Param("NONE")
  public Waiter waiter;

  private MemoryPool measured;
  private MemoryPool sibling;
  private MemoryBuffer obstacle;
  private FutureTask<MemoryBuffer> request;

  @Setup
  public void start() throws InterruptedException {
    Budget budget = Budget.of("roomy", 16 * LIMIT_BYTES);
    measured = MemoryPool.builder(Host.memory()).limit(LIMIT_BYTES).budget(budget).build();
    sibling = MemoryPool.builder(Host.memory()).limit(LIMIT_BYTES).budget(budget).build();
    MemoryPool full = waiter == Waiter.SAME ? measured : sibling;
    full.addReclaimer(_ -> 0);
    obstacle = full.allocate(LIMIT_BYTES * 3 / 4);
    request =
        new FutureTask<>(() -> full.allocate(Request.of(LIMIT_BYTES / 2), Duration.ofDays(1)));
    if (waiter != Waiter.NONE) {
      Thread.ofPlatform().daemon().start(request);
      while (full.stats().waits() == 0) {
        Thread.sleep(1);
      }
    }
  }

  @Benchmark
  public void run() {
    measured.allocate(256).close();
  }

  @TearDown
  public void checkThatTheWaiterIsServedOnlyNow() throws InterruptedException, ExecutionException {
    if (request.isDone()) {
      throw new IllegalStateException("The waiter stopped waiting.");
    }
    obstacle.close();
    if (waiter != Waiter.NONE) {
      request.get().close();
    }
    measured.close();
    sibling.close();
  }
}
