package dev.cistern.plan.solver;

import java.util.Arrays;

/// Which buffers a search has placed, and how low each of the others can still go. Every change can
/// be undone. Not thread-safe.
///
/// Invariant: the floor of an unplaced buffer is above every placed buffer that shares a section
/// with it.
final class SearchState {
  final Problem problem;
  final Overlaps overlaps;

  /// By buffer: the offset if it is placed, and otherwise the lowest aligned offset still open to
  /// it.
  final long[] floors;

  final boolean[] placed;

  /// By section: the total height of the unplaced columns.
  final long[] unplacedBytes;

  /// The result of [#findNeighbours]: columns of other buffers. For each, `ownHeights` has the
  /// height of the queried buffer's column that it shares a section with.
  int[] neighbours = new int[16];

  long[] ownHeights = new long[16];
  int neighbourCount;

  /// The trail of raises, oldest first: the buffer that was raised, and its floor before.
  private int[] trailBuffers = new int[16];

  private long[] trailFloors = new long[16];
  private int trailSize;

  SearchState(Problem problem, Overlaps overlaps) {
    this.problem = problem;
    this.overlaps = overlaps;
    floors = Arrays.stream(problem.fixedOffset).map(offset -> Math.max(0, offset)).toArray();
    placed = new boolean[problem.count];
    unplacedBytes = problem.load.clone();
  }

  /// Returns the number of raises so far, which [#undoRaises] can go back to.
  int mark() {
    return trailSize;
  }

  int raisedAt(int mark) {
    return trailBuffers[mark];
  }

  /// Lifts a buffer's floor to at least `level`.
  void raise(int buffer, long level) {
    if (floors[buffer] >= level) {
      return;
    }
    if (trailSize == trailBuffers.length) {
      trailBuffers = Arrays.copyOf(trailBuffers, 2 * trailSize);
      trailFloors = Arrays.copyOf(trailFloors, 2 * trailSize);
    }
    trailBuffers[trailSize] = buffer;
    trailFloors[trailSize++] = floors[buffer];
    floors[buffer] = Problem.alignUp(level, problem.alignment[buffer]);
  }

  void undoRaises(int mark) {
    while (trailSize > mark) {
      trailSize--;
      floors[trailBuffers[trailSize]] = trailFloors[trailSize];
    }
  }

  void setPlaced(int buffer, boolean isPlaced) {
    placed[buffer] = isPlaced;
    for (int own = problem.firstColumn[buffer]; own < problem.firstColumn[buffer + 1]; own++) {
      long change = isPlaced ? -problem.height[own] : problem.height[own];
      int end = problem.columnEnd[own];
      for (int section = problem.columnStart[own]; section < end; section++) {
        unplacedBytes[section] += change;
      }
    }
  }

  /// Fills [#neighbours] with the unplaced columns that share a section with a column of `buffer`.
  void findNeighbours(int buffer) {
    neighbourCount = 0;
    for (int own = problem.firstColumn[buffer]; own < problem.firstColumn[buffer + 1]; own++) {
      int start = problem.columnStart[own];
      addNeighbours(own, overlaps.bySection[start], 0, overlaps.bySection[start].length);
      int[] firstStarting = overlaps.firstStarting;
      addNeighbours(
          own, overlaps.byStart, firstStarting[start + 1], firstStarting[problem.columnEnd[own]]);
    }
  }

  private void addNeighbours(int own, int[] columns, int from, int to) {
    if (neighbourCount + to - from > neighbours.length) {
      neighbours = Arrays.copyOf(neighbours, 2 * (neighbourCount + to - from));
      ownHeights = Arrays.copyOf(ownHeights, neighbours.length);
    }
    for (int i = from; i < to; i++) {
      int column = columns[i];
      if (column != own && !placed[problem.owner[column]]) {
        neighbours[neighbourCount] = column;
        ownHeights[neighbourCount++] = problem.height[own];
      }
    }
  }
}
