package dev.cistern.spill.disk;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/// A small pool of a store's own threads. They are daemons, start when there is work, and end after
/// a while without any. Thread-safe.
///
/// The threads cannot be interrupted, because an interrupt closes the `FileChannel` that a thread
/// is using, and a spill file has no name to open it by again. The JDK's executors will not do:
/// they stop their threads by interrupting them.
public final class IoThreads {
  private static final long MAX_IDLE_NANOS = TimeUnit.SECONDS.toNanos(10);

  /// Stands in [#handoff] while a thread that has just finished a task spins for another.
  private static final Runnable SPINNING = () -> {};

  private static final class Worker extends Thread {
    Worker(Runnable loop, String name) {
      super(null, loop, name, 0, false);
      setDaemon(true);
    }

    /// Ignores the interrupt. `ThreadGroup.interrupt()` calls this method too.
    @Override
    public void interrupt() {}
  }

  private final String name;
  private final int maxThreads;

  /// Null, [#SPINNING], or the next task of the thread that spins.
  private final AtomicReference<@Nullable Runnable> handoff = new AtomicReference<>();

  // The lock guards the fields below it.
  private final Object lock = new Object();
  private final Deque<Runnable> queue = new ArrayDeque<>();
  private final List<Worker> started = new ArrayList<>();
  private @Nullable Runnable delayed;
  private long delayedUntilNanos;
  private int threads;
  private int idleThreads;
  private boolean isShutDown;

  public IoThreads(String name, int maxThreads) {
    this.name = name;
    this.maxThreads = maxThreads;
  }

  /// Tells whether the calling thread belongs to an `IoThreads`, and so may use a channel itself.
  static boolean isIoThread() {
    return Thread.currentThread() instanceof Worker;
  }

  /// Runs a task as soon as a thread is free.
  ///
  /// @throws RejectedExecutionException if the pool is shut down
  public void execute(Runnable task) {
    synchronized (lock) {
      if (isShutDown) {
        throw new RejectedExecutionException("The threads of " + name + " are shut down.");
      }
      if (idleThreads <= queue.size() && threads < maxThreads) {
        startThread();
      }
      queue.add(task);
      lock.notify();
    }
  }

  /// As [#execute], for a task whose caller waits for it, and may follow it with another at once.
  void executeUrgently(Runnable task) {
    if (!handoff.compareAndSet(SPINNING, task)) {
      execute(
          () -> {
            for (Runnable next = task; next != null; next = awaitHandoff()) {
              next.run();
            }
          });
    }
  }

  /// Runs a task after a delay. Does nothing if a delayed task is waiting already, or if the pool
  /// is shut down.
  public void executeLater(long delayMillis, Runnable task) {
    synchronized (lock) {
      if (delayed == null && !isShutDown) {
        if (threads == 0) {
          startThread();
        }
        delayedUntilNanos = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(delayMillis);
        delayed = task;
        lock.notifyAll();
      }
    }
  }

  /// Drops the tasks that have not begun, so no caller may still be waiting for one. May be
  /// repeated.
  public void shutDown() {
    synchronized (lock) {
      isShutDown = true;
      delayed = null;
      queue.clear();
      lock.notifyAll();
    }
  }

  /// Shuts the pool down, and waits for its threads to end. An interrupt is kept for the caller.
  public void shutDownAndJoin() {
    shutDown();
    boolean wasInterrupted = false;
    // No thread starts after the shutdown, so the list no longer changes.
    for (int index = 0; index < started.size(); index++) {
      Worker worker = started.get(index);
      while (worker.isAlive() && !worker.equals(Thread.currentThread())) {
        try {
          worker.join();
        } catch (InterruptedException _) {
          wasInterrupted = true;
        }
      }
    }
    if (wasInterrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private void startThread() {
    started.removeIf(worker -> !worker.isAlive());
    Worker worker = new Worker(this::runTasks, name);
    started.add(worker);
    worker.start();
    threads++;
  }

  private void runTasks() {
    for (Runnable task = nextTask(); task != null; task = nextTask()) {
      try {
        task.run();
      } catch (RuntimeException | Error fault) {
        report(fault);
      }
    }
  }

  /// The thread lives on, because callers may be waiting for the tasks in the queue.
  private static void report(Throwable fault) {
    try {
      Thread thread = Thread.currentThread();
      thread.getUncaughtExceptionHandler().uncaughtException(thread, fault);
    } catch (RuntimeException | Error _) {
      // The JVM, too, ignores what a handler throws.
    }
  }

  /// Returns null when the calling thread is to end.
  private @Nullable Runnable nextTask() {
    synchronized (lock) {
      long idleUntilNanos = System.nanoTime() + MAX_IDLE_NANOS;
      while (queue.isEmpty() && !isShutDown) {
        Runnable task = delayed;
        long leftNanos = (task != null ? delayedUntilNanos : idleUntilNanos) - System.nanoTime();
        if (leftNanos > 0) {
          idleFor(leftNanos);
        } else if (task != null) {
          delayed = null;
          return task;
        } else {
          break;
        }
      }
      Runnable task = queue.poll();
      threads -= task == null ? 1 : 0;
      return task;
    }
  }

  private void idleFor(long nanos) {
    idleThreads++;
    try {
      TimeUnit.NANOSECONDS.timedWait(lock, nanos);
    } catch (InterruptedException _) {
      // Only a debugger can interrupt a worker. The caller checks its condition again.
    } finally {
      idleThreads--;
    }
  }

  private @Nullable Runnable awaitHandoff() {
    synchronized (lock) {
      if (!queue.isEmpty() || !handoff.compareAndSet(null, SPINNING)) {
        return null;
      }
    }
    Runnable next;
    try {
      SpinWait.until(() -> !SPINNING.equals(handoff.get()));
    } finally {
      next = handoff.getAndSet(null);
    }
    return SPINNING.equals(next) ? null : next;
  }
}
