package dev.cistern.plan;

import java.util.function.BooleanSupplier;

/// Counts one thread's work, and tells it when to stop. Not thread-safe.
///
/// A unit is about a microsecond, but is reckoned from the problem and never from a clock. So a run
/// that is shared out and ended by units can be repeated.
final class Meter {
  private final long limit;
  private final BooleanSupplier isOver;
  private long spent;

  Meter(long limit, BooleanSupplier isOver) {
    this.limit = limit;
    this.isOver = isOver;
  }

  static Meter unlimited() {
    return new Meter(Long.MAX_VALUE, () -> false);
  }

  /// Counts work, and tells whether to go on.
  boolean spend(long units) {
    spent += units;
    return spent < limit && !isOver.getAsBoolean();
  }

  long spent() {
    return spent;
  }

  /// Returns term `index`, from 1, of Luby's sequence 1, 1, 2, 1, 1, 2, 4, ... Attempts of those
  /// lengths cost only a logarithmic factor more than those of the best length, whatever it is.
  static long luby(long index) {
    while (Long.bitCount(index + 1) != 1) {
      index -= Long.highestOneBit(index) - 1;
    }
    return (index + 1) / 2;
  }
}
