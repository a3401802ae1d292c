package dev.cistern.placement;

import java.util.Arrays;

/// The rows that describe ranges. A range's handle is the index at which its row starts.
///
/// A span is a stretch of addresses that was added whole. Its ranges tile it, and are linked in
/// address order; no link leads out of a span. A row's fields are adjacent, so that they share a
/// cache line.
final class RangeTable {
  /// Row 0 is never a range. It is never free, has size 0, and absorbs writes to missing links.
  static final int NONE = 0;

  /// A row's two links for whatever index holds the free ranges.
  static final int LEFT = 0;

  static final int RIGHT = 1;

  private static final int BEFORE = 2;
  private static final int AFTER = 3;
  private static final int BIN = 4;
  private static final int SPAN = 5;
  private static final int ROW_INTS = 8;
  private static final int INITIAL_ROWS = 16;

  private int[] links = new int[INITIAL_ROWS * ROW_INTS];

  /// A start and a size for each row.
  private long[] bounds = new long[INITIAL_ROWS * 2];

  private int spareRows = INITIAL_ROWS - 1;
  private int nextUnusedRow = ROW_INTS;
  private int firstRecycledRow = NONE;

  long start(int row) {
    return bounds[row >> 2];
  }

  long size(int row) {
    return bounds[(row >> 2) + 1];
  }

  int span(int row) {
    return links[row + SPAN];
  }

  int before(int row) {
    return links[row + BEFORE];
  }

  int after(int row) {
    return links[row + AFTER];
  }

  /// Returns the free list that a range is on, or 0 if the range is not free.
  int bin(int row) {
    return links[row + BIN];
  }

  void setBin(int row, int bin) {
    links[row + BIN] = bin;
  }

  boolean isFree(int row) {
    return bin(row) != 0;
  }

  /// See [Placement#holeStart].
  long holeStart(int row) {
    return isFree(before(row)) ? holeStart(before(row)) : start(row);
  }

  /// See [Placement#holeEnd].
  long holeEnd(int row) {
    return isFree(after(row)) ? holeEnd(after(row)) : start(row) + size(row);
  }

  int link(int row, int side) {
    return links[row + side];
  }

  void setLink(int row, int side, int target) {
    links[row + side] = target;
  }

  /// Makes sure that `rows` more can be added. Callers do this before they change anything, so that
  /// a full Java heap cannot leave a change half made.
  void makeRoom(int rows) {
    while (spareRows < rows) {
      int capacity = links.length / ROW_INTS;
      int grownInts = Math.multiplyExact(links.length, 2);
      bounds = Arrays.copyOf(bounds, 4 * capacity);
      links = Arrays.copyOf(links, grownInts);
      spareRows += capacity;
    }
  }

  /// Adds a range that has no neighbour and is not free.
  int add(int span, long start, long byteSize) {
    return add(span, start, byteSize, NONE, NONE);
  }

  /// Recycles the row of a range that is not free and that nothing links to.
  void remove(int row) {
    links[row + AFTER] = firstRecycledRow;
    firstRecycledRow = row;
    spareRows++;
  }

  /// Cuts a range down to `keptBytes`, and returns the rest as a range that is not free.
  int split(int row, long keptBytes) {
    int next = after(row);
    int rest = add(span(row), start(row) + keptBytes, size(row) - keptBytes, row, next);
    bounds[(row >> 2) + 1] = keptBytes;
    links[row + AFTER] = rest;
    links[next + BEFORE] = rest;
    return rest;
  }

  /// Merges `next` into `row`, the range before it.
  void join(int row, int next) {
    int beyond = after(next);
    bounds[(row >> 2) + 1] += size(next);
    links[row + AFTER] = beyond;
    links[beyond + BEFORE] = row;
    remove(next);
  }

  private int add(int span, long start, long byteSize, int before, int after) {
    int row = firstRecycledRow;
    if (row == NONE) {
      row = nextUnusedRow;
      nextUnusedRow += ROW_INTS;
    } else {
      firstRecycledRow = after(row);
    }
    spareRows--;
    bounds[row >> 2] = start;
    bounds[(row >> 2) + 1] = byteSize;
    links[row + SPAN] = span;
    links[row + BEFORE] = before;
    links[row + AFTER] = after;
    return row;
  }
}
