package dev.cistern.pool.limit;

import java.util.HashMap;
import java.util.Map;
import java.util.NavigableSet;
import java.util.TreeSet;

/// Sums of bytes by name, the largest first. A sum may be negative between the updates that make it
/// up, and is listed only while it has buffers. Not thread-safe.
final class SortedOwners {
  private final Map<String, ByteCount> sums = new HashMap<>();
  private final NavigableSet<Map.Entry<String, ByteCount>> listed =
      new TreeSet<>(TopOwners.LARGEST_FIRST);
  private ByteCount total = ByteCount.NOTHING;

  ByteCount total() {
    return total;
  }

  void add(String name, ByteCount amount) {
    ByteCount before = sums.getOrDefault(name, ByteCount.NOTHING);
    ByteCount after = before.plus(amount);
    if (isListed(before)) {
      listed.remove(Map.entry(name, before));
    }
    if (isListed(after)) {
      listed.add(Map.entry(name, after));
    }
    if (after.bytes() == 0 && after.buffers() == 0) {
      sums.remove(name);
    } else {
      sums.put(name, after);
    }
    total = total.plus(amount);
  }

  /// Returns the largest of these and `others` together.
  TopOwners topWith(Map<String, ByteCount> others) {
    Map<String, ByteCount> candidates = new HashMap<>();
    listed.stream()
        .limit(TopOwners.MAX_KEPT)
        .forEach(one -> candidates.put(one.getKey(), one.getValue()));
    int count = listed.size();
    for (Map.Entry<String, ByteCount> other : others.entrySet()) {
      ByteCount namesake = sums.getOrDefault(other.getKey(), ByteCount.NOTHING);
      candidates.put(
          other.getKey(), isListed(namesake) ? namesake.plus(other.getValue()) : other.getValue());
      count += isListed(namesake) ? 0 : 1;
    }
    return new TopOwners(candidates, count);
  }

  private static boolean isListed(ByteCount sum) {
    return sum.buffers() > 0 && sum.bytes() >= 0;
  }
}
