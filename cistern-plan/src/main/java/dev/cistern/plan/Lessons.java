package dev.cistern.plan;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/// Conflicts that are kept, so that no dead end is explored twice, whatever the way into it. Not
/// thread-safe.
///
/// Each is watched by one buffer whose floor is below its level, and is looked at only when that
/// floor rises. Undoing only lowers floors, so it needs no work here.
final class Lessons {
  /// More lessons prune more, but then every step is slower.
  private static final int MAX_LESSONS = 5000;

  /// 12 MiB.
  private static final int MAX_MEMBERS = 1 << 20;

  /// A [Conflict], which holds for any capacity up to the one it was found with.
  static final class Lesson {
    final int[] members;
    final long[] levels;
    private final long capacityBytes;
    private int uses;

    Lesson(int[] members, long[] levels, long capacityBytes) {
      this.members = members;
      this.levels = levels;
      this.capacityBytes = capacityBytes;
    }
  }

  /// The lessons that one buffer watches, and its level in each.
  private static final class Watches {
    private Lesson[] lessons = {};
    private long[] levels = {};
    private int count;

    void add(Lesson lesson, long level) {
      if (count == levels.length) {
        lessons = Arrays.copyOf(lessons, 2 * count + 4);
        levels = Arrays.copyOf(levels, lessons.length);
      }
      lessons[count] = lesson;
      levels[count++] = level;
    }

    void remove(int index) {
      count--;
      lessons[index] = lessons[count];
      levels[index] = levels[count];
    }
  }

  private final long[] floors;
  private final Watches[] watches;
  private List<Lesson> lessons = new ArrayList<>();
  private long memberCount;

  Lessons(Board board) {
    floors = board.floors;
    watches = new Watches[floors.length];
    Arrays.setAll(watches, _ -> new Watches());
  }

  /// Keeps a lesson that the floors do not meet.
  void learn(Lesson lesson) {
    if (lessons.size() >= MAX_LESSONS || memberCount >= MAX_MEMBERS) {
      forgetStale();
    }
    keep(lesson);
  }

  /// Returns a lesson that the floors meet now that a buffer's has risen, or null.
  @Nullable Lesson metAfterRaising(int buffer, long capacityBytes) {
    Watches own = watches[buffer];
    for (int i = own.count - 1; i >= 0; i--) {
      if (own.levels[i] <= floors[buffer] && own.lessons[i].capacityBytes >= capacityBytes) {
        Lesson lesson = own.lessons[i];
        if (!watch(lesson)) {
          lesson.uses++;
          return lesson;
        }
        own.remove(i);
      }
    }
    return null;
  }

  private void keep(Lesson lesson) {
    if (watch(lesson)) {
      lessons.add(lesson);
      memberCount += lesson.members.length;
    }
  }

  private boolean watch(Lesson lesson) {
    for (int i = 0; i < lesson.members.length; i++) {
      if (floors[lesson.members[i]] < lesson.levels[i]) {
        watches[lesson.members[i]].add(lesson, lesson.levels[i]);
        return true;
      }
    }
    return false;
  }

  /// Keeps the newest quarter, and those of the rest that were of use lately.
  private void forgetStale() {
    List<Lesson> all = lessons;
    lessons = new ArrayList<>();
    memberCount = 0;
    Arrays.setAll(watches, _ -> new Watches());
    for (int i = 0; i < all.size(); i++) {
      Lesson lesson = all.get(i);
      if (lesson.uses > 0 || i >= all.size() * 3 / 4) {
        keep(lesson);
      }
      lesson.uses /= 2;
    }
  }
}
