package dev.cistern.plan.solver;

import java.util.function.BooleanSupplier;

/// Counts one thread's work, and tells it when to stop. Not thread-safe.
///
/// A unit is about a microsecond, but it is estimated from the problem's size and never read from a
/// clock. So a run that is scheduled and ended by units is reproducible.
final class WorkBudget {
  private final long limitUnits;
  private final BooleanSupplier isStopped;
  private long spentUnits;

  WorkBudget(long limitUnits, BooleanSupplier isStopped) {
    this.limitUnits = limitUnits;
    this.isStopped = isStopped;
  }

  static WorkBudget unlimited() {
    return new WorkBudget(Long.MAX_VALUE, () -> false);
  }

  /// Counts work, and tells whether to go on.
  boolean spend(long units) {
    spentUnits += units;
    return spentUnits < limitUnits && !isStopped.getAsBoolean();
  }

  long spentUnits() {
    return spentUnits;
  }
}
