package dev.cistern.plan;

import java.util.Arrays;

/// Why a search failed: buffers that cannot all lie at or above their levels, even with no other
/// buffer in the way. It is rewritten as the search backs up. Not thread-safe.
final class Conflict {
  private static final long ABSENT = -1;

  private final int[] members;
  private final long[] levels;
  private int size;

  Conflict(int bufferCount) {
    members = new int[bufferCount];
    levels = new long[bufferCount];
    Arrays.fill(levels, ABSENT);
  }

  int size() {
    return size;
  }

  int member(int index) {
    return members[index];
  }

  long level(int buffer) {
    return levels[buffer];
  }

  boolean contains(int buffer) {
    return levels[buffer] != ABSENT;
  }

  void clear() {
    while (size > 0) {
      levels[members[--size]] = ABSENT;
    }
  }

  /// Makes a buffer a member, with at least this level.
  void require(int buffer, long level) {
    if (!contains(buffer)) {
      members[size++] = buffer;
    }
    levels[buffer] = Math.max(levels[buffer], Math.max(0, level));
  }

  /// Returns the highest level that lies above its buffer's floor, or 0 if the floors meet them
  /// all.
  long highestUnmet(long[] floors) {
    long highest = 0;
    for (int i = 0; i < size; i++) {
      if (levels[members[i]] > floors[members[i]]) {
        highest = Math.max(highest, levels[members[i]]);
      }
    }
    return highest;
  }

  /// Drops the levels that lie above their buffers' floors. The buffers stay members.
  void dropUnmet(long[] floors) {
    for (int i = 0; i < size; i++) {
      if (levels[members[i]] > floors[members[i]]) {
        levels[members[i]] = 0;
      }
    }
  }

  Lessons.Lesson toLesson(long capacityBytes) {
    long[] memberLevels = new long[size];
    for (int i = 0; i < size; i++) {
      memberLevels[i] = levels[members[i]];
    }
    return new Lessons.Lesson(Arrays.copyOf(members, size), memberLevels, capacityBytes);
  }
}
