package dev.cistern.plan.solver;

import java.util.Arrays;

/// Why a search failed: buffers that cannot all lie at or above their levels, even with no other
/// buffer in the way. The search rewrites it while backjumping. Not thread-safe.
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

  /// A level is unmet if it lies above its buffer's floor. Returns the highest such level, or 0.
  long highestUnmet(long[] floors) {
    long highest = 0;
    for (int i = 0; i < size; i++) {
      if (levels[members[i]] > floors[members[i]]) {
        highest = Math.max(highest, levels[members[i]]);
      }
    }
    return highest;
  }

  /// Resets the unmet levels to 0. Their buffers stay members.
  void dropUnmet(long[] floors) {
    for (int i = 0; i < size; i++) {
      if (levels[members[i]] > floors[members[i]]) {
        levels[members[i]] = 0;
      }
    }
  }

  NogoodStore.Nogood toNogood(long capacityBytes) {
    long[] memberLevels = new long[size];
    for (int i = 0; i < size; i++) {
      memberLevels[i] = levels[members[i]];
    }
    return new NogoodStore.Nogood(Arrays.copyOf(members, size), memberLevels, capacityBytes);
  }
}
