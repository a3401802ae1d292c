package dev.cistern.vulkan;

import java.util.Map;
import java.util.TreeMap;

/// Counts how many open host mappings cover each offset of a block. Not thread-safe.
///
/// Invariant: an entry of `counts` holds the count from its key up to the next key, and
/// neighbouring entries have different counts.
final class MappedRanges {
  interface GapVisitor {
    void accept(long start, long end);
  }

  private final TreeMap<Long, Integer> counts = new TreeMap<>();

  boolean isEmpty() {
    return counts.isEmpty();
  }

  void add(long start, long end) {
    adjustCounts(start, end, 1);
  }

  void remove(long start, long end) {
    adjustCounts(start, end, -1);
  }

  /// Visits each part of `[start, end)` that no mapping covers.
  void forEachGap(long start, long end, GapVisitor visitor) {
    for (long from = start; from < end; ) {
      Long next = counts.higherKey(from);
      long to = next == null ? end : Math.min(next, end);
      if (countAt(from) == 0) {
        visitor.accept(from, to);
      }
      from = to;
    }
  }

  private void adjustCounts(long start, long end, int delta) {
    counts.put(end, countAt(end));
    counts.put(start, countAt(start));
    counts.subMap(start, end).replaceAll((_, count) -> count + delta);
    counts.remove(end, countAt(end - 1));
    counts.remove(start, countAt(start - 1));
  }

  private int countAt(long offset) {
    Map.Entry<Long, Integer> floor = counts.floorEntry(offset);
    return floor == null ? 0 : floor.getValue();
  }
}
