package dev.cistern.plan;

import java.util.Arrays;

/// A search's state: which buffers are placed, and how low each of the others can still go. Every
/// change can be undone. Not thread-safe.
///
/// Invariant: a buffer that is not placed has its floor above every placed one that it overlaps.
final class Board {
  final Problem problem;
  final Overlaps overlaps;

  /// By buffer: its offset if it is placed, and otherwise the lowest aligned one still open to it.
  final long[] floors;

  final boolean[] placed;

  /// By section: the heights of the columns that are not placed.
  final long[] waitingBytes;

  /// What [#findRivals] found: columns, and the height of the buffer's own column beside each.
  int[] rivals = new int[16];

  long[] ownHeights = new long[16];
  int rivalCount;

  /// The raises, oldest first: each one's buffer, and its floor before.
  private int[] raised = new int[16];

  private long[] earlierFloors = new long[16];
  private int raiseCount;

  Board(Problem problem, Overlaps overlaps) {
    this.problem = problem;
    this.overlaps = overlaps;
    floors = Arrays.stream(problem.fixedOffset).map(offset -> Math.max(0, offset)).toArray();
    placed = new boolean[problem.count];
    waitingBytes = problem.load.clone();
  }

  /// Returns the number of raises so far, which [#undoRaises] can go back to.
  int mark() {
    return raiseCount;
  }

  int raisedAt(int mark) {
    return raised[mark];
  }

  /// Lifts a buffer's floor to at least `level`.
  void raise(int buffer, long level) {
    if (floors[buffer] >= level) {
      return;
    }
    if (raiseCount == raised.length) {
      raised = Arrays.copyOf(raised, 2 * raiseCount);
      earlierFloors = Arrays.copyOf(earlierFloors, 2 * raiseCount);
    }
    raised[raiseCount] = buffer;
    earlierFloors[raiseCount++] = floors[buffer];
    floors[buffer] = Problem.alignUp(level, problem.alignment[buffer]);
  }

  void undoRaises(int mark) {
    while (raiseCount > mark) {
      raiseCount--;
      floors[raised[raiseCount]] = earlierFloors[raiseCount];
    }
  }

  void setPlaced(int buffer, boolean isPlaced) {
    placed[buffer] = isPlaced;
    for (int own = problem.firstColumn[buffer]; own < problem.firstColumn[buffer + 1]; own++) {
      long change = isPlaced ? -problem.height[own] : problem.height[own];
      int end = problem.columnEnd[own];
      for (int section = problem.columnStart[own]; section < end; section++) {
        waitingBytes[section] += change;
      }
    }
  }

  /// Lists the columns that overlap a buffer and are not placed.
  void findRivals(int buffer) {
    rivalCount = 0;
    for (int own = problem.firstColumn[buffer]; own < problem.firstColumn[buffer + 1]; own++) {
      int start = problem.columnStart[own];
      addRivals(own, overlaps.standing[start], 0, overlaps.standing[start].length);
      int[] firstStarting = overlaps.firstStarting;
      addRivals(
          own, overlaps.byStart, firstStarting[start + 1], firstStarting[problem.columnEnd[own]]);
    }
  }

  private void addRivals(int own, int[] columns, int from, int to) {
    if (rivalCount + to - from > rivals.length) {
      rivals = Arrays.copyOf(rivals, 2 * (rivalCount + to - from));
      ownHeights = Arrays.copyOf(ownHeights, rivals.length);
    }
    for (int i = from; i < to; i++) {
      int column = columns[i];
      if (column != own && !placed[problem.owner[column]]) {
        rivals[rivalCount] = column;
        ownHeights[rivalCount++] = problem.height[own];
      }
    }
  }
}
