package dev.cistern.spill.disk;

import java.util.function.BooleanSupplier;

/// A short wait that does not sleep. Waking a thread on an idle core can take 50 µs, and a transfer
/// would pay that twice, where the page cache moves 1 MiB in 200 µs.
final class SpinWait {
  /// A longer wait means real disk I/O, compared with which a wake-up costs little.
  private static final long MAX_NANOS = 250_000;

  /// The spinning thread yields this often, since the awaited thread may need the same core.
  private static final long SPIN_NANOS = 25_000;

  private SpinWait() {}

  /// Returns whether the condition came true in time.
  @SuppressWarnings("ThreadPriorityCheck") // Nothing but speed depends on it.
  static boolean until(BooleanSupplier condition) {
    long startNanos = System.nanoTime();
    long yieldNanos = 0;
    while (!condition.getAsBoolean()) {
      long waitedNanos = System.nanoTime() - startNanos;
      if (waitedNanos > MAX_NANOS) {
        return false;
      } else if (waitedNanos - yieldNanos > SPIN_NANOS) {
        Thread.yield();
        yieldNanos = waitedNanos;
      } else {
        Thread.onSpinWait();
      }
    }
    return true;
  }
}
