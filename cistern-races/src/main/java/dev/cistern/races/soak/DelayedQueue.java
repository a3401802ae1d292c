package dev.cistern.races.soak;

import dev.cistern.spi.DeviceQueue;
import dev.cistern.spi.Fence;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/// A device queue whose work runs on a thread of its own, a little after it was submitted.
final class DelayedQueue implements DeviceQueue, AutoCloseable {
  /// Long enough for a buffer to be closed, and wrongly reused, before its work runs.
  private static final long LAG_NANOS = 50_000;

  private static final int MAX_BACKLOG = 16;

  private final Checker checker;
  private final ExecutorService device =
      Executors.newSingleThreadExecutor(Thread.ofPlatform().name("soak-device").daemon().factory());
  private final Semaphore backlog = new Semaphore(MAX_BACKLOG);
  private final AtomicInteger openFences = new AtomicInteger();
  private CompletableFuture<?> last = CompletableFuture.completedFuture(true);

  DelayedQueue(Checker checker) {
    this.checker = checker;
  }

  void submit(Runnable work) {
    backlog.acquireUninterruptibly();
    synchronized (this) {
      last = CompletableFuture.runAsync(() -> runLate(work), device);
    }
  }

  @Override
  public synchronized Fence fence() {
    CompletableFuture<?> work = last;
    openFences.incrementAndGet();
    return new Fence() {
      @Override
      public boolean isReached() {
        return work.isDone();
      }

      @Override
      public void await() {
        work.join();
      }

      @Override
      public void close() {
        openFences.decrementAndGet();
      }
    };
  }

  int openFences() {
    return openFences.get();
  }

  @Override
  public void close() {
    device.close();
  }

  private void runLate(Runnable work) {
    try {
      LockSupport.parkNanos(LAG_NANOS);
      work.run();
    } catch (RuntimeException | Error fault) {
      checker.fail("Work on a queue failed.", fault);
    } finally {
      backlog.release();
    }
  }
}
