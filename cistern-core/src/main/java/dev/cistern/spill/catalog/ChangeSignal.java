package dev.cistern.spill.catalog;

import java.util.concurrent.TimeUnit;

/// The condition variable of the catalog's lock. Every caller holds that lock already.
final class ChangeSignal {
  private final Object lock;
  private int waiters;

  ChangeSignal(Object lock) {
    this.lock = lock;
  }

  /// Waits for any change. The caller checks its condition in a loop.
  void await() throws InterruptedException {
    await(Long.MAX_VALUE);
  }

  void await(long maxNanos) throws InterruptedException {
    waiters++;
    try {
      TimeUnit.NANOSECONDS.timedWait(lock, maxNanos);
    } finally {
      waiters--;
    }
  }

  void signalAll() {
    if (waiters > 0) {
      lock.notifyAll();
    }
  }
}
