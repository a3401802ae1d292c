package dev.cistern.vulkan;

import java.util.Map;
import java.util.TreeMap;

/// Counts how many ranges cover each offset. Not thread-safe.
///
/// Invariant: an entry holds the count from its key to the next, and differs from the one before.
final class Coverage {
  interface Gap {
    void accept(long start, long end);
  }

  private final TreeMap<Long, Integer> counts = new TreeMap<>();

  boolean isEmpty() {
    return counts.isEmpty();
  }

  void add(long start, long end) {
    change(start, end, 1);
  }

  void remove(long start, long end) {
    change(start, end, -1);
  }

  /// Visits each part of a range that nothing covers.
  void forEachGap(long start, long end, Gap visitor) {
    for (long from = start; from < end; ) {
      Long next = counts.higherKey(from);
      long to = next == null ? end : Math.min(next, end);
      if (countAt(from) == 0) {
        visitor.accept(from, to);
      }
      from = to;
    }
  }

  private void change(long start, long end, int step) {
    counts.put(end, countAt(end));
    counts.put(start, countAt(start));
    counts.subMap(start, end).replaceAll((_, count) -> count + step);
    counts.remove(end, countAt(end - 1));
    counts.remove(start, countAt(start - 1));
  }

  private int countAt(long offset) {
    Map.Entry<Long, Integer> floor = counts.floorEntry(offset);
    return floor == null ? 0 : floor.getValue();
  }
}
