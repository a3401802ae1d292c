package dev.cistern.pool.layout;

import dev.cistern.internal.Fields;
import dev.cistern.pool.buffer.Origin;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.concurrent.locks.LockSupport;

/// An origin with a lock that costs one atomic step, where a monitor costs two. It is for sections
/// of a few instructions. It is not reentrant.
abstract class SpinLocked extends Origin {
  /// Why the lock is held. Threads that meet while allocating should use different stripes; a close
  /// has no choice of stripe, so meeting one says nothing.
  static final int FREE = 0;

  static final int ALLOCATING = 1;
  static final int OTHER_USE = 2;

  private static final VarHandle HOLDER = Fields.of(MethodHandles.lookup(), "holder", long.class);

  /// After so many tries the holder is probably not running, and needs the core more.
  private static final int SPINS = 10;

  /// The pause between tries doubles, up to a microsecond or two. Each look at the lock takes its
  /// cache line from the holder, so a producer and a consumer do better in turns of many buffers.
  private static final int FIRST_PAUSES = 8;

  private static final int MAX_PAUSES = 64;

  private static final int YIELDS = 16;
  private static final long NAP_NANOS = 20_000;

  // Keeps the fields below off the cache line of whatever lies before this object.
  long pad0;
  long pad1;
  long pad2;
  long pad3;
  long pad4;
  long pad5;
  long pad6;

  /// A `long`, so that the JVM cannot move it into the gap before the padding.
  @SuppressWarnings("UnusedVariable")
  private long holder;

  /// Returns [#FREE] if it took the lock, and otherwise why the lock is held.
  final int tryLock(int purpose) {
    return (int) (long) HOLDER.compareAndExchangeAcquire(this, (long) FREE, (long) purpose);
  }

  final void lock(int purpose) {
    if (tryLock(purpose) != FREE) {
      awaitLock(purpose);
    }
  }

  final void unlock() {
    HOLDER.setRelease(this, (long) FREE);
  }

  /// An interrupt is set aside until the lock is taken, since an interrupted thread does not park.
  /// Virtual threads that only yield can keep every carrier from a holder that is ready to run.
  @SuppressWarnings("ThreadPriorityCheck")
  private void awaitLock(int purpose) {
    boolean wasInterrupted = false;
    for (long tries = 0;
        (long) HOLDER.getOpaque(this) != FREE || tryLock(purpose) != FREE;
        tries++) {
      if (tries < SPINS) {
        for (int pauses = Math.min(FIRST_PAUSES << tries, MAX_PAUSES); pauses > 0; pauses--) {
          Thread.onSpinWait();
        }
      } else if (tries < SPINS + YIELDS) {
        Thread.yield();
      } else {
        wasInterrupted |= Thread.interrupted();
        LockSupport.parkNanos(NAP_NANOS);
      }
    }
    if (wasInterrupted) {
      Thread.currentThread().interrupt();
    }
  }
}
