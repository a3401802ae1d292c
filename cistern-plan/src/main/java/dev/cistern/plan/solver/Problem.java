package dev.cistern.plan.solver;

import static java.util.Comparator.comparingInt;

import dev.cistern.plan.BufferLifetime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/// Buffers as the solver sees them: numbered by start, with time cut down to [Sections]. Immutable.
///
/// A buffer is modelled as columns that start at its offset, one for each [Piece]. The model is
/// exact unless a gap keeps bytes that do not start at 0: the column then covers more than the
/// piece.
final class Problem {
  static final long NOT_FIXED = -1;

  private record Entry(BufferLifetime buffer, int start, int end) {}

  final List<BufferLifetime> buffers;
  final int count;
  final Sections sections;

  // By buffer. Its span is the sections [start, end), gaps included.
  final int[] start;
  final int[] end;
  final long[] size;
  final long[] alignment;
  final long[] fixedOffset;

  /// The highest load in the buffer's span, as a share of the highest load of any section.
  final double[] relativeLoad;

  /// Buffer `b` has the columns from `firstColumn[b]` up to `firstColumn[b + 1]`.
  final int[] firstColumn;

  // By column.
  final int[] owner;
  final int[] columnStart;
  final int[] columnEnd;

  /// Rounded up to [#granuleBytes], since no other buffer can start below that.
  final long[] height;

  /// The bytes that rounding added to the height. They may lie above the capacity.
  final long[] padding;

  /// The smallest alignment, which divides every offset.
  final long granuleBytes;

  /// The sum of the heights, by section.
  final long[] load;

  /// Whether the columns equal the pieces, so that a proof about columns holds for the real
  /// buffers.
  final boolean exact;

  /// Takes buffers that each hold some byte at some step.
  Problem(List<BufferLifetime> unsorted) {
    List<Piece> pieces = unsorted.stream().flatMap(buffer -> Piece.of(buffer).stream()).toList();
    sections = new Sections(pieces);
    exact = pieces.stream().allMatch(piece -> piece.fromByte() == 0);
    List<Entry> entries = sorted(unsorted);
    count = entries.size();
    buffers = entries.stream().map(Entry::buffer).toList();
    start = entries.stream().mapToInt(Entry::start).toArray();
    end = entries.stream().mapToInt(Entry::end).toArray();
    size = buffers.stream().mapToLong(BufferLifetime::byteSize).toArray();
    alignment = buffers.stream().mapToLong(BufferLifetime::byteAlignment).toArray();
    fixedOffset =
        buffers.stream().mapToLong(buffer -> buffer.fixedOffset().orElse(NOT_FIXED)).toArray();
    granuleBytes = Arrays.stream(alignment).min().orElse(1);
    firstColumn = new int[count + 1];
    owner = new int[pieces.size()];
    columnStart = new int[pieces.size()];
    columnEnd = new int[pieces.size()];
    height = new long[pieces.size()];
    padding = new long[pieces.size()];
    load = new long[sections.count() + 1];
    for (int buffer = 0; buffer < count; buffer++) {
      addColumns(buffer);
    }
    for (int section = 1; section < load.length; section++) {
      load[section] += load[section - 1];
    }
    relativeLoad = relativeLoads();
  }

  static long alignUp(long value, long powerOfTwo) {
    return (value + powerOfTwo - 1) & -powerOfTwo;
  }

  boolean isFixed(int buffer) {
    return fixedOffset[buffer] != NOT_FIXED;
  }

  /// Tells whether a buffer has no gap and no fixed offset.
  boolean isFreeRectangle(int buffer) {
    return !isFixed(buffer) && buffers.get(buffer).gaps().isEmpty();
  }

  /// Tells whether a buffer could swap offsets with the buffer before it in any plan.
  boolean isDuplicateOfPrevious(int buffer) {
    int previous = buffer - 1;
    return buffer > 0
        && start[buffer] == start[previous]
        && end[buffer] == end[previous]
        && size[buffer] == size[previous]
        && alignment[buffer] == alignment[previous]
        && isFreeRectangle(buffer)
        && isFreeRectangle(previous);
  }

  long peakBytes(long[] offsets) {
    long peak = 0;
    for (int buffer = 0; buffer < count; buffer++) {
      peak = Math.max(peak, offsets[buffer] + size[buffer]);
    }
    return peak;
  }

  /// Sorts by every property, so that the plan does not depend on the order of the input.
  private List<Entry> sorted(List<BufferLifetime> unsorted) {
    List<Entry> entries = new ArrayList<>(unsorted.size());
    for (BufferLifetime buffer : unsorted) {
      List<Piece> pieces = Piece.of(buffer);
      int first = sections.from(pieces.getFirst().lower());
      entries.add(new Entry(buffer, first, sections.from(pieces.getLast().upper())));
    }
    entries.sort(
        comparingInt(Entry::start)
            .thenComparingInt(Entry::end)
            .thenComparingLong(entry -> entry.buffer.byteSize())
            .thenComparingLong(entry -> entry.buffer.byteAlignment())
            .thenComparing(entry -> entry.buffer.id()));
    return entries;
  }

  private void addColumns(int buffer) {
    int column = firstColumn[buffer];
    for (Piece piece : Piece.of(buffers.get(buffer))) {
      owner[column] = buffer;
      columnStart[column] = sections.from(piece.lower());
      columnEnd[column] = sections.from(piece.upper());
      height[column] = alignUp(piece.toByte(), granuleBytes);
      padding[column] = height[column] - piece.toByte();
      load[columnStart[column]] += height[column];
      load[columnEnd[column]] -= height[column];
      column++;
    }
    firstColumn[buffer + 1] = column;
  }

  /// Finds each span's maximum load in a segment tree, whose node `i` covers nodes `2i` and `2i +
  /// 1`.
  private double[] relativeLoads() {
    int leaves = load.length;
    long[] tree = new long[2 * leaves];
    System.arraycopy(load, 0, tree, leaves, leaves);
    for (int node = leaves - 1; node > 0; node--) {
      tree[node] = Math.max(tree[2 * node], tree[2 * node + 1]);
    }
    double[] relativeLoads = new double[count];
    for (int buffer = 0; buffer < count; buffer++) {
      long maxLoad = 0;
      int left = start[buffer] + leaves;
      for (int right = end[buffer] + leaves - 1; left <= right; right = (right - 1) / 2) {
        maxLoad = Math.max(maxLoad, Math.max(tree[left], tree[right]));
        left = (left + 1) / 2;
      }
      relativeLoads[buffer] = (double) maxLoad / tree[1];
    }
    return relativeLoads;
  }
}
