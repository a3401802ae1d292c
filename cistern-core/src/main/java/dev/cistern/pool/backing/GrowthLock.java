package dev.cistern.pool.backing;

import dev.cistern.pool.limit.Clock;
import dev.cistern.pool.limit.Deadline;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;

/// Held for every change to what a pool holds, except the close of a dedicated buffer. Its holder
/// may be in a call to the backend, which can take any time, so a request with a deadline does not
/// wait for it without end.
public final class GrowthLock {
  /// How often a thread that is out of time looks at what the holder is doing.
  private static final long LOOK_NANOS = TimeUnit.MILLISECONDS.toNanos(5);

  private final ReentrantLock lock = new ReentrantLock();
  private final Clock clock;

  /// Counts the holders' entries to the backend and their exits, so it is odd during a call.
  private final AtomicLong backendSteps = new AtomicLong();

  /// The value of `backendSteps` for a call that has outlasted its grace, so that nobody gives that
  /// call another. One request may come for this lock dozens of times.
  private volatile long stalledStep = -1;

  /// The holder's, which also binds its calls to a lower pool.
  private Deadline deadline = Deadline.NONE;

  private volatile boolean isExclusive;

  GrowthLock(Clock clock) {
    this.clock = clock;
  }

  public void lock() {
    clock.lock(lock);
  }

  /// Takes the lock, or gives up once the deadline has passed, or a timed caller is interrupted,
  /// and the holder has been in the backend for [Deadline#GRACE_NANOS]. An interrupt stays set.
  public boolean lock(Deadline deadline) {
    return lock(deadline, Long.MAX_VALUE);
  }

  /// The same, but it waits no more than `maxNanos` whatever the holder does.
  public boolean lock(Deadline deadline, long maxNanos) {
    if (!lock.tryLock() && !await(deadline, maxNanos)) {
      return false;
    }
    if (lock.getHoldCount() == 1) {
      this.deadline = deadline;
    }
    return true;
  }

  public void unlock() {
    if (lock.getHoldCount() == 1) {
      deadline = Deadline.NONE;
    }
    lock.unlock();
  }

  public boolean isLocked() {
    return lock.isLocked();
  }

  public boolean isHeldByCurrentThread() {
    return lock.isHeldByCurrentThread();
  }

  /// Tells whether even memory that is held and free may be taken only under this lock.
  public boolean isExclusive() {
    return isExclusive;
  }

  /// For the holder.
  public void setExclusive(boolean isExclusive) {
    this.isExclusive = isExclusive;
  }

  Deadline deadlineOfCaller() {
    return lock.isHeldByCurrentThread() ? deadline : Deadline.NONE;
  }

  /// Called before and after each call to the backend, by any thread.
  void setInBackend(boolean inBackend) {
    if (lock.isHeldByCurrentThread()) {
      backendSteps.setRelease(
          inBackend ? backendSteps.getPlain() | 1 : (backendSteps.getPlain() + 1) & ~1L);
    }
  }

  /// A holder that is merely slow to be scheduled is waited for: only time in the backend counts.
  private boolean await(Deadline deadline, long maxNanos) {
    long startNanos = clock.nanoTime();
    boolean isInterrupted = false;
    try {
      for (long stalledNanos = 0; ; ) {
        long leftNanos = isInterrupted && deadline.isTimed() ? 0 : deadline.leftNanos();
        long allowedNanos = maxNanos - (clock.nanoTime() - startNanos);
        long step = backendSteps.get();
        if (allowedNanos <= 0 || (leftNanos == 0 && step == stalledStep)) {
          return false;
        }
        try {
          if (clock.tryLock(
              lock,
              Math.min(allowedNanos, Math.max(LOOK_NANOS, leftNanos - Deadline.GRACE_NANOS)))) {
            return true;
          }
          step = backendSteps.get();
          if ((step & 1) == 1) {
            stalledNanos += LOOK_NANOS;
            if (stalledNanos >= Deadline.GRACE_NANOS) {
              stalledStep = step;
            }
          }
        } catch (InterruptedException _) {
          isInterrupted = true;
        }
      }
    } finally {
      if (isInterrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }
}
