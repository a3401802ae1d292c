package dev.cistern.pool.limit;

import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/// One thread's place in a [WaitQueue], and what may wake it.
public final class Waiter {
  /// What a waiter is short of.
  ///
  /// @param cause what had no room. A strategy's rule has no queue of its own.
  /// @param shortage that of its last attempt, which may be of a narrower constraint
  public record Need(Constraint cause, long byteSize, Shortage shortage) {}

  private static final long NOT_RECLAIMING = Long.MIN_VALUE;

  public final BargingGuard guard = new BargingGuard();

  final long arrival;
  final List<QueuedConstraint> subjectTo;

  /// The queue that it stands in. This and `need` are guarded by the wait queue.
  @Nullable QueuedConstraint queue;

  @Nullable Need need;

  private final Thread thread = Thread.currentThread();
  private final Clock clock;

  /// What other threads have closed since [#rearm()], not counting buffers that passed this waiter.
  private final AtomicLong olderFreedBytes = new AtomicLong();

  private volatile long wakeAtBytes = Long.MAX_VALUE;

  /// Keeps a wake-up that comes while the thread is awake. Its park permit would not, since any
  /// lock that it waits for may use that up.
  private volatile boolean isSignalled;

  private volatile long reclaimingSinceNanos = NOT_RECLAIMING;

  /// Whether its thread has ever called a reclaimer.
  volatile boolean hasReclaimed;

  private volatile boolean wakesForLatecomers;

  Waiter(long arrival, List<QueuedConstraint> subjectTo, Clock clock) {
    this.arrival = arrival;
    this.subjectTo = subjectTo;
    this.clock = clock;
  }

  /// Forgets all wake-ups so far. The waiter then looks at everything afresh.
  public void rearm() {
    wakeAtBytes = Long.MAX_VALUE;
    olderFreedBytes.set(0);
    isSignalled = false;
    wakesForLatecomers = false;
  }

  /// Returns whether counting the closes of older buffers is enough to wake this waiter. A
  /// latecomer that was being charged or refunded during the survey may have been taken for an
  /// older buffer. So it is enough only while none has come, and the close of one that comes wakes
  /// the waiter.
  public boolean relyOnOlderCloses() {
    wakesForLatecomers = true;
    if (guard.wasPassed()) {
      wakesForLatecomers = false;
    }
    return wakesForLatecomers;
  }

  /// Sleeps until it is woken, `nanos` have passed, or older buffers of `neededBytes` have closed.
  public void sleep(long nanos, long neededBytes) {
    wakeAtBytes = neededBytes;
    if (!isSignalled && olderFreedBytes.get() < neededBytes) {
      clock.park(nanos);
    }
  }

  /// Says whether the waiter's thread is inside users' reclaimers.
  void setReclaiming(boolean isReclaiming) {
    reclaimingSinceNanos = isReclaiming ? clock.nanoTime() : NOT_RECLAIMING;
  }

  /// A reclaimer that takes long may be waiting for a thread that now wants memory itself.
  boolean isStalled() {
    long sinceNanos = reclaimingSinceNanos;
    return sinceNanos != NOT_RECLAIMING && clock.nanoTime() - sinceNanos >= Deadline.GRACE_NANOS;
  }

  boolean isCurrentThread() {
    return thread.equals(Thread.currentThread());
  }

  void wake() {
    if (!isSignalled && !isCurrentThread()) {
      isSignalled = true;
      clock.unpark(thread);
    }
  }

  /// A buffer that passed this waiter helps by closing only once no older one is in the way.
  void noteFree(long byteSize, @Nullable BargingTicket ticket) {
    boolean helps =
        (ticket != null && ticket.hasPassed(guard))
            ? guard.isBarring() || wakesForLatecomers
            : !isCurrentThread() && olderFreedBytes.addAndGet(byteSize) >= wakeAtBytes;
    if (helps) {
      wake();
    }
  }
}
