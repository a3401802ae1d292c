package dev.cistern.pool.limit;

import dev.cistern.internal.Faults;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/// Runs a task after a delay, such as a pool's release of idle memory.
///
/// All alarms share one timer thread, which only hands each task to a worker, so a pool whose
/// backend is slow holds up no other. One alarm's task never runs twice at once. The threads are
/// daemons, and end soon after the last alarm. An alarm is set only while its pool holds memory, so
/// a pool that is dropped without a close gives its idle memory back and can then be collected.
public final class Alarm {
  /// Memory goes back once it has been idle at this many ticks in a row. So nothing reads a clock
  /// when a buffer closes, and memory goes between 3/4 of the idle time and all of it.
  public static final int TICKS = 4;

  private static final long KEEP_ALIVE_SECONDS = 1;

  /// How long the timer waits for a busy worker before it starts another. Most tasks are far
  /// shorter, so a thousand alarms that ring together do not start a thousand threads.
  private static final long HAND_OFF_MILLIS = 2;

  private static final ScheduledThreadPoolExecutor TIMER = newTimer();
  private static final ThreadPoolExecutor WORKERS =
      new ThreadPoolExecutor(
          0,
          Integer.MAX_VALUE,
          KEEP_ALIVE_SECONDS,
          TimeUnit.SECONDS,
          new SynchronousQueue<>(),
          daemons("cistern-idle"));

  private final ScheduledThreadPoolExecutor timer;
  private final Runnable tick;
  private @Nullable Future<?> alarm;
  private boolean hasWarned;
  private boolean isDue;
  private boolean isRunning;

  public Alarm(Runnable tick) {
    this(TIMER, tick);
  }

  Alarm(ScheduledThreadPoolExecutor timer, Runnable tick) {
    this.timer = timer;
    this.tick = tick;
  }

  /// Sets the alarm, unless it is set or no thread can be started. That is no reason to throw: the
  /// caller may have just placed a buffer, which would be lost.
  public synchronized void schedule(long nanos) {
    try {
      // The thread comes first, or each failure would leave a task in the timer's queue. A full
      // heap may also have ended the thread that was to ring this alarm.
      timer.prestartCoreThread();
      alarm = alarm != null ? alarm : timer.schedule(this::ring, nanos, TimeUnit.NANOSECONDS);
    } catch (OutOfMemoryError | StackOverflowError fault) {
      if (!hasWarned) {
        hasWarned = true;
        Faults.log("Idle memory is kept for now: no thread could be started to free it.", fault);
      }
    }
  }

  public synchronized void cancel() {
    if (alarm != null) {
      alarm.cancel(false);
      alarm = null;
    }
  }

  private void ring() {
    synchronized (this) {
      alarm = null;
      isDue = true;
      if (isRunning) {
        return;
      }
      isRunning = true;
    }
    try {
      Runnable work = this::runWhileDue;
      if (WORKERS.getPoolSize() == 0
          || !WORKERS.getQueue().offer(work, HAND_OFF_MILLIS, TimeUnit.MILLISECONDS)) {
        WORKERS.execute(work);
      }
    } catch (OutOfMemoryError | InterruptedException _) {
      // Without a worker, it is better to delay other alarms than to keep this memory.
      runWhileDue();
    }
  }

  private void runWhileDue() {
    while (takeDue()) {
      try {
        tick.run();
      } catch (RuntimeException | Error fault) {
        Faults.log("Idle memory could not be given back.", fault);
      }
    }
  }

  private synchronized boolean takeDue() {
    isRunning = isDue;
    isDue = false;
    return isRunning;
  }

  private static ScheduledThreadPoolExecutor newTimer() {
    ScheduledThreadPoolExecutor timer =
        new ScheduledThreadPoolExecutor(1, daemons("cistern-timer"));
    timer.setRemoveOnCancelPolicy(true);
    timer.setKeepAliveTime(KEEP_ALIVE_SECONDS, TimeUnit.SECONDS);
    timer.allowCoreThreadTimeOut(true);
    return timer;
  }

  private static ThreadFactory daemons(String name) {
    return Thread.ofPlatform().name(name).daemon().inheritInheritableThreadLocals(false).factory();
  }
}
