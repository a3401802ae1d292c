package dev.cistern.plan;

import static java.util.Comparator.comparingLong;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/// Checks offsets against lifetimes in one sweep through time, in O(n log n). It shares no code
/// with the solver, so a bug in the solver cannot be repeated here.
final class Checker {
  /// Bytes `[from, to)` that one buffer holds in steps `[lower, upper)`.
  private record Rectangle(String id, long lower, long upper, long from, long to) {}

  private final List<Rectangle> rectangles = new ArrayList<>();
  private long peakBytes;
  private long lowerBoundBytes;

  private Checker() {}

  /// Checks that `offsets` place `buffers`.
  ///
  /// @throws IllegalArgumentException if they do not, with the first fault
  static Checker check(List<BufferLifetime> buffers, long[] offsets) {
    if (offsets.length != buffers.size()) {
      throw new IllegalArgumentException(
          "There are " + offsets.length + " offsets for " + buffers.size() + " buffers");
    }
    Checker checker = new Checker();
    for (int index = 0; index < offsets.length; index++) {
      checker.add(buffers.get(index), offsets[index]);
    }
    checker.sweep();
    return checker;
  }

  long peakBytes() {
    return peakBytes;
  }

  /// Returns the most bytes that are live at one step, or the end of one buffer if that is more.
  long lowerBoundBytes() {
    return lowerBoundBytes;
  }

  private void add(BufferLifetime buffer, long offset) {
    if (offset < 0
        || offset > Long.MAX_VALUE - buffer.byteSize()
        || offset % buffer.byteAlignment() != 0
        || offset != buffer.fixedOffset().orElse(offset)) {
      throw new IllegalArgumentException("The offset " + offset + " does not suit " + buffer);
    }
    long end = offset + buffer.byteSize();
    peakBytes = Math.max(peakBytes, end);
    lowerBoundBytes = Math.max(lowerBoundBytes, buffer.fixedOffset().orElse(0) + buffer.byteSize());
    String id = buffer.id();
    long step = buffer.lower();
    for (BufferLifetime.Gap gap : buffer.gaps()) {
      add(new Rectangle(id, step, gap.lower(), offset, end));
      add(
          new Rectangle(
              id, gap.lower(), gap.upper(), offset + gap.fromByte(), offset + gap.toByte()));
      step = gap.upper();
    }
    add(new Rectangle(id, step, buffer.upper(), offset, end));
  }

  private void add(Rectangle rectangle) {
    if (rectangle.lower < rectangle.upper && rectangle.from < rectangle.to) {
      rectangles.add(rectangle);
    }
  }

  private void sweep() {
    List<Rectangle> ending = new ArrayList<>(rectangles);
    ending.sort(comparingLong(Rectangle::upper));
    rectangles.sort(comparingLong(Rectangle::lower));
    TreeMap<Long, Rectangle> liveByOffset = new TreeMap<>();
    long liveBytes = 0;
    int ended = 0;
    for (Rectangle rectangle : rectangles) {
      while (ending.get(ended).upper <= rectangle.lower) {
        Rectangle over = ending.get(ended++);
        liveByOffset.remove(over.from);
        liveBytes -= over.to - over.from;
      }
      // The live rectangles are disjoint, so only the last that starts below this end can overlap.
      Map.Entry<Long, Rectangle> below = liveByOffset.lowerEntry(rectangle.to);
      if (below != null && below.getValue().to > rectangle.from) {
        Rectangle other = below.getValue();
        throw new IllegalArgumentException(
            "The buffers '%s' and '%s' both hold byte %s at step %s"
                .formatted(
                    other.id, rectangle.id, Math.max(other.from, rectangle.from), rectangle.lower));
      }
      liveByOffset.put(rectangle.from, rectangle);
      liveBytes += rectangle.to - rectangle.from;
      lowerBoundBytes = Math.max(lowerBoundBytes, liveBytes);
    }
  }
}
