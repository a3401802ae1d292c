package dev.cistern.plan;

import dev.cistern.plan.Lessons.Lesson;

/// Sees whether the floors still leave room, and writes the [Conflict] if not. Not thread-safe.
final class Lookahead {
  private final Board board;
  private final Problem problem;
  private final Lessons lessons;
  private final Chooser chooser;
  private final Conflict conflict;

  /// The columns of one section that cannot start low enough yet, tallest first.
  private final int[] late;

  Lookahead(Board board, Lessons lessons, Chooser chooser, Conflict conflict) {
    this.board = board;
    this.problem = board.problem;
    this.lessons = lessons;
    this.chooser = chooser;
    this.conflict = conflict;
    late = new int[problem.count];
  }

  /// Looks at everything, as a search must before its first step.
  boolean hasRoom(long capacityBytes) {
    for (int buffer = 0; buffer < problem.count; buffer++) {
      if (!bufferFits(buffer, capacityBytes)) {
        return false;
      }
    }
    return sectionsFit(0, problem.sections.count(), Long.MAX_VALUE, capacityBytes);
  }

  /// Looks at what the raises since `mark` can have changed.
  boolean hasRoomSince(int mark, long capacityBytes) {
    int from = Integer.MAX_VALUE;
    int to = 0;
    long highestFloor = 0;
    for (int raise = mark; raise < board.mark(); raise++) {
      int buffer = board.raisedAt(raise);
      if (!bufferFits(buffer, capacityBytes)) {
        return false;
      }
      from = Math.min(from, problem.start[buffer]);
      to = Math.max(to, problem.end[buffer]);
      highestFloor = Math.max(highestFloor, board.floors[buffer]);
    }
    if (!sectionsFit(from, to, highestFloor, capacityBytes)) {
      return false;
    }
    for (int raise = mark; raise < board.mark(); raise++) {
      Lesson lesson = lessons.metAfterRaising(board.raisedAt(raise), capacityBytes);
      if (lesson != null) {
        recall(lesson);
        return false;
      }
    }
    return true;
  }

  private boolean bufferFits(int buffer, long capacityBytes) {
    long highest = capacityBytes - problem.size[buffer];
    if (problem.isFixed(buffer)) {
      highest = Math.min(highest, problem.fixedOffset[buffer]);
    }
    if (board.floors[buffer] <= highest) {
      return true;
    }
    conflict.clear();
    conflict.require(buffer, highest + 1);
    return false;
  }

  private boolean sectionsFit(int from, int to, long settledLevel, long capacityBytes) {
    for (int section = from; section < to; section++) {
      long ceiling = (capacityBytes + board.overlaps.mostPadding[section]) & -problem.grain;
      long reach = ceiling - board.waitingBytes[section];
      if (reach < settledLevel && !stackFits(section, reach, settledLevel)) {
        chooser.blame(section);
        return false;
      }
    }
    return true;
  }

  /// Stacks a section's columns, as high as they may go. Any whose floor is within `reach` can come
  /// next, and if none is, those that are left cannot fit. Above `settledLevel` nothing has
  /// changed.
  private boolean stackFits(int section, long reach, long settledLevel) {
    int[] columns = board.overlaps.standing[section];
    int count = columns.length;
    while (true) {
      long reachBefore = reach;
      int lateCount = 0;
      for (int i = 0; i < count; i++) {
        int column = columns[i];
        int buffer = problem.owner[column];
        if (board.placed[buffer]) {
          continue;
        }
        if (board.floors[buffer] > reach) {
          late[lateCount++] = column;
          continue;
        }
        reach += problem.height[column];
        if (reach >= settledLevel) {
          return true;
        }
      }
      if (lateCount == 0) {
        return true;
      }
      if (reach == reachBefore) {
        explainLate(lateCount, reach);
        return false;
      }
      columns = late;
      count = lateCount;
    }
  }

  /// Leaves out the smallest columns while the rest still fail: a small conflict applies more
  /// often.
  private void explainLate(int count, long reach) {
    long lowestFloor = Long.MAX_VALUE;
    for (int i = 0; i < count; i++) {
      lowestFloor = Math.min(lowestFloor, board.floors[problem.owner[late[i]]]);
    }
    while (count > 1 && reach + problem.height[late[count - 1]] < lowestFloor) {
      reach += problem.height[late[--count]];
    }
    conflict.clear();
    for (int i = 0; i < count; i++) {
      conflict.require(problem.owner[late[i]], reach + 1);
    }
  }

  /// A conflict names no placed buffer. One in the lesson is replaced by its effect on the others.
  private void recall(Lesson lesson) {
    conflict.clear();
    for (int i = 0; i < lesson.members.length; i++) {
      if (!board.placed[lesson.members[i]]) {
        conflict.require(lesson.members[i], lesson.levels[i]);
      }
    }
    for (int member : lesson.members) {
      if (board.placed[member]) {
        board.findRivals(member);
        for (int i = 0; i < board.rivalCount; i++) {
          int rival = problem.owner[board.rivals[i]];
          if (conflict.contains(rival)) {
            conflict.require(rival, board.floors[member] + board.ownHeights[i]);
          }
        }
      }
    }
  }
}
