package dev.cistern.spill.disk;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/// Some of a store's own threads. They are daemons, start when there is work, end when there has
/// been none for a while, and are never interrupted.
public final class IoThreads implements Executor {
  private static final long IDLE_SECONDS = 10;

  private static final class Hand extends Thread {
    Hand(Runnable work, String name) {
      super(null, work, name, 0, false);
      setDaemon(true);
    }
  }

  private static final Runnable WANTED = () -> {};

  private final ThreadPoolExecutor threads;

  /// [#WANTED] while a thread that has just finished stays awake for more, and then its next work.
  private final AtomicReference<@Nullable Runnable> handoff = new AtomicReference<>();

  public IoThreads(String name, int size) {
    threads =
        new ThreadPoolExecutor(
            size,
            size,
            IDLE_SECONDS,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(),
            work -> new Hand(work, name));
    threads.allowCoreThreadTimeOut(true);
  }

  /// Tells whether the calling thread belongs to a crew, and so may use a channel itself.
  public static boolean isMember() {
    return Thread.currentThread() instanceof Hand;
  }

  /// @throws java.util.concurrent.RejectedExecutionException if the crew is dismissed
  @Override
  public void execute(Runnable work) {
    threads.execute(work);
  }

  /// Does the same for work that a caller waits for, and may follow with more at once.
  public void executeUrgently(Runnable work) {
    if (!handoff.compareAndSet(WANTED, work)) {
      threads.execute(
          () -> {
            for (Runnable next = work; next != null; next = awaitHandoff()) {
              next.run();
            }
          });
    }
  }

  private @Nullable Runnable awaitHandoff() {
    if (!threads.getQueue().isEmpty() || !handoff.compareAndSet(null, WANTED)) {
      return null;
    }
    SpinWait.until(() -> !WANTED.equals(handoff.get()));
    Runnable next = handoff.getAndSet(null);
    return WANTED.equals(next) ? null : next;
  }

  public void executeIn(long millis, Runnable work) {
    CompletableFuture.delayedExecutor(millis, TimeUnit.MILLISECONDS, this).execute(work);
  }

  /// Drops the work that has not begun. The caller knows that nobody waits for any.
  public void dismiss() {
    threads.getQueue().clear();
    threads.shutdown();
  }
}
