package dev.cistern.pool.limit;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/// Time, and every way to let it pass. All that decides how long a request waits goes through the
/// clock of its tree of limits, so that a simulation can supply its own.
public interface Clock {
  /// What another thread is doing.
  enum Activity {
    RUNNING,
    WAITING_FOR_LOCK,
    WAITING
  }

  Clock SYSTEM = new Clock() {};

  default long nanoTime() {
    return System.nanoTime();
  }

  /// Sleeps as `LockSupport.parkNanos` does.
  default void park(long nanos) {
    LockSupport.parkNanos(this, nanos);
  }

  default void schedule(Alarm alarm, long nanos) {
    alarm.schedule(nanos);
  }

  default void unpark(Thread thread) {
    LockSupport.unpark(thread);
  }

  default void lock(Lock lock) {
    lock.lock();
  }

  default boolean tryLock(Lock lock, long nanos) throws InterruptedException {
    return lock.tryLock(nanos, TimeUnit.NANOSECONDS);
  }

  default Activity activityOf(Thread thread) {
    Thread.State state = thread.getState();
    Object blocker = LockSupport.getBlocker(thread);
    Class<?> host = blocker == null ? null : blocker.getClass().getNestHost();
    if (state == Thread.State.BLOCKED
        || ReentrantLock.class.equals(host)
        || ReentrantReadWriteLock.class.equals(host)) {
      return Activity.WAITING_FOR_LOCK;
    }
    return state == Thread.State.RUNNABLE ? Activity.RUNNING : Activity.WAITING;
  }
}
