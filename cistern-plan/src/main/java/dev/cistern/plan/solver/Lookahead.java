package dev.cistern.plan.solver;

import dev.cistern.plan.solver.NogoodStore.Nogood;

/// Checks that the unplaced buffers can still fit above their floors, and fills in the [Conflict]
/// if they cannot. Not thread-safe.
final class Lookahead {
  private final SearchState state;
  private final Problem problem;
  private final NogoodStore nogoods;
  private final BranchingHeuristic heuristic;
  private final Conflict conflict;

  /// The columns of one section that cannot start low enough yet, tallest first.
  private final int[] blocked;

  Lookahead(
      SearchState state, NogoodStore nogoods, BranchingHeuristic heuristic, Conflict conflict) {
    this.state = state;
    this.problem = state.problem;
    this.nogoods = nogoods;
    this.heuristic = heuristic;
    this.conflict = conflict;
    blocked = new int[problem.count];
  }

  /// Checks every buffer and section, as a search must before its first step.
  boolean hasRoom(long capacityBytes) {
    for (int buffer = 0; buffer < problem.count; buffer++) {
      if (!bufferFits(buffer, capacityBytes)) {
        return false;
      }
    }
    return sectionsFit(0, problem.sections.count(), Long.MAX_VALUE, capacityBytes);
  }

  /// Checks only what the raises since `mark` can have changed.
  boolean hasRoomSince(int mark, long capacityBytes) {
    int from = Integer.MAX_VALUE;
    int to = 0;
    long highestFloor = 0;
    for (int raise = mark; raise < state.mark(); raise++) {
      int buffer = state.raisedAt(raise);
      if (!bufferFits(buffer, capacityBytes)) {
        return false;
      }
      from = Math.min(from, problem.start[buffer]);
      to = Math.max(to, problem.end[buffer]);
      highestFloor = Math.max(highestFloor, state.floors[buffer]);
    }
    if (!sectionsFit(from, to, highestFloor, capacityBytes)) {
      return false;
    }
    for (int raise = mark; raise < state.mark(); raise++) {
      Nogood nogood = nogoods.metAfterRaising(state.raisedAt(raise), capacityBytes);
      if (nogood != null) {
        explainNogood(nogood);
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
    if (state.floors[buffer] <= highest) {
      return true;
    }
    conflict.clear();
    conflict.require(buffer, highest + 1);
    return false;
  }

  private boolean sectionsFit(int from, int to, long unchangedLevel, long capacityBytes) {
    for (int section = from; section < to; section++) {
      long ceiling =
          (capacityBytes + state.overlaps.maxPaddingBytes[section]) & -problem.granuleBytes;
      long stackTop = ceiling - state.unplacedBytes[section];
      if (stackTop < unchangedLevel && !stackFits(section, stackTop, unchangedLevel)) {
        heuristic.bumpActivity(section);
        return false;
      }
    }
    return true;
  }

  /// Tells whether a section's unplaced columns can be stacked without holes from `stackTop`, the
  /// highest start that still fits the capacity.
  ///
  /// Any column whose floor is at or below the top of the stack can go on next. If no remaining
  /// column can, the section does not fit. No floor above `unchangedLevel` has changed since the
  /// last check, so a stack that gets that high fits.
  private boolean stackFits(int section, long stackTop, long unchangedLevel) {
    int[] columns = state.overlaps.bySection[section];
    int count = columns.length;
    while (true) {
      long topBefore = stackTop;
      int blockedCount = 0;
      for (int i = 0; i < count; i++) {
        int column = columns[i];
        int buffer = problem.owner[column];
        if (state.placed[buffer]) {
          continue;
        }
        if (state.floors[buffer] > stackTop) {
          blocked[blockedCount++] = column;
          continue;
        }
        stackTop += problem.height[column];
        if (stackTop >= unchangedLevel) {
          return true;
        }
      }
      if (blockedCount == 0) {
        return true;
      }
      if (stackTop == topBefore) {
        explainBlocked(blockedCount, stackTop);
        return false;
      }
      columns = blocked;
      count = blockedCount;
    }
  }

  /// Builds the conflict from the blocked columns. It leaves out the smallest ones as long as the
  /// rest still fail, because a smaller conflict applies more often.
  private void explainBlocked(int count, long stackTop) {
    long lowestFloor = Long.MAX_VALUE;
    for (int i = 0; i < count; i++) {
      lowestFloor = Math.min(lowestFloor, state.floors[problem.owner[blocked[i]]]);
    }
    while (count > 1 && stackTop + problem.height[blocked[count - 1]] < lowestFloor) {
      stackTop += problem.height[blocked[--count]];
    }
    conflict.clear();
    for (int i = 0; i < count; i++) {
      conflict.require(problem.owner[blocked[i]], stackTop + 1);
    }
  }

  /// Builds the conflict from a nogood. A conflict may name only unplaced buffers, so each placed
  /// member is replaced by the levels that it forces on the unplaced members.
  private void explainNogood(Nogood nogood) {
    conflict.clear();
    for (int i = 0; i < nogood.members.length; i++) {
      if (!state.placed[nogood.members[i]]) {
        conflict.require(nogood.members[i], nogood.levels[i]);
      }
    }
    for (int member : nogood.members) {
      if (state.placed[member]) {
        state.findNeighbours(member);
        for (int i = 0; i < state.neighbourCount; i++) {
          int neighbour = problem.owner[state.neighbours[i]];
          if (conflict.contains(neighbour)) {
            conflict.require(neighbour, state.floors[member] + state.ownHeights[i]);
          }
        }
      }
    }
  }
}
