package dev.cistern.pool.limit;

import dev.cistern.internal.Faults;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/// A pool's alarm. All pools share one daemon thread, which ends when no alarm is set.
///
/// An alarm is set only while its pool holds memory, so a pool that is dropped without a close
/// gives its idle memory back and can then be collected.
public final class Alarm {
  /// Memory goes back once it has been idle at this many ticks in a row. So nothing reads a clock
  /// when a buffer closes, and memory goes between 3/4 of the idle time and all of it.
  public static final int TICKS = 4;

  private static final ScheduledThreadPoolExecutor TIMER = newTimer();

  private final ScheduledThreadPoolExecutor timer;
  private final Runnable tick;
  private @Nullable Future<?> alarm;
  private boolean hasWarned;

  public Alarm(Runnable tick) {
    this(TIMER, tick);
  }

  public Alarm(ScheduledThreadPoolExecutor timer, Runnable tick) {
    this.timer = timer;
    this.tick = tick;
  }

  /// Sets the alarm, unless it is set or no thread can be started. That is no reason to throw: the
  /// caller may have just placed a buffer, which would be lost.
  public synchronized void schedule(long nanos) {
    if (alarm != null) {
      return;
    }
    try {
      // The thread comes first, or each failure would leave a task in the timer's queue.
      timer.prestartCoreThread();
      alarm = timer.schedule(this::ring, nanos, TimeUnit.NANOSECONDS);
    } catch (OutOfMemoryError fault) {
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
    }
    try {
      tick.run();
    } catch (RuntimeException fault) {
      Faults.log("Idle memory could not be given back.", fault);
    }
  }

  private static ScheduledThreadPoolExecutor newTimer() {
    ScheduledThreadPoolExecutor timer =
        new ScheduledThreadPoolExecutor(
            1,
            Thread.ofPlatform()
                .name("cistern-idle")
                .daemon()
                .inheritInheritableThreadLocals(false)
                .factory());
    timer.setRemoveOnCancelPolicy(true);
    timer.setKeepAliveTime(10, TimeUnit.SECONDS);
    timer.allowCoreThreadTimeOut(true);
    return timer;
  }
}
