package dev.cistern.spark;

import dev.cistern.Allocator;
import dev.cistern.Stats;
import java.util.ArrayList;
import java.util.List;

/// Closes the allocators of a task or an executor, and gathers what they still had open.
final class LeakReport {
  private final List<String> reports = new ArrayList<>();
  private long bytes;

  /// Ignores an `IllegalStateException`: the task may have closed the object itself, or its leaks
  /// have been reported already.
  static void closeIfOpen(Runnable close) {
    try {
      close.run();
    } catch (IllegalStateException _) {
      // It is closed all the same.
    }
  }

  void close(Allocator allocator) {
    try {
      allocator.close();
    } catch (IllegalStateException report) {
      Stats left = allocator.stats();
      if (left.liveBuffers() > 0) {
        bytes += left.liveBytes();
        reports.add(String.valueOf(report.getMessage()));
      }
    }
  }

  boolean isEmpty() {
    return reports.isEmpty();
  }

  long bytes() {
    return bytes;
  }

  @Override
  public String toString() {
    return String.join(" ", reports);
  }
}
