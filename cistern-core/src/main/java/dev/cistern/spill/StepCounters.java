package dev.cistern.spill;

import dev.cistern.spill.SpillStats.Step;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/// Counts and times each kind of step. Thread-safe.
final class StepCounters {
  record Total(long count, long bytes, long nanos) {
    Total plus(Total other) {
      return new Total(count + other.count, bytes + other.bytes, nanos + other.nanos);
    }
  }

  private final Map<Step, Total> totals = new ConcurrentHashMap<>();

  /// Records a step that ends now.
  void record(Step step, long bytes, long startNanos) {
    totals.merge(step, new Total(1, bytes, System.nanoTime() - startNanos), Total::plus);
  }

  /// Leaves out the steps that were never taken.
  Map<Step, Total> totals() {
    return Map.copyOf(totals);
  }
}
