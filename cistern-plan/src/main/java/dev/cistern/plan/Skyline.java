package dev.cistern.plan;

import static java.util.Comparator.comparingLong;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/// Builds a plan from the bottom up and never takes a step back. Not thread-safe.
///
/// The top of what is placed is a row of level stretches. A valley, which is a stretch below both
/// its neighbours, gets the most urgent buffer that fits its width. If none does, it is filled up
/// to the lower neighbour. Gaps are not used.
final class Skyline {
  /// Each buffer is held against each box, so beyond this many pairs fixed buffers share boxes.
  private static final int MAX_PAIRS = 1 << 25;

  /// Space that fixed buffers take.
  private record Box(int start, int end, long bottom, long top) {
    Box around(Box other) {
      return new Box(
          Math.min(start, other.start),
          Math.max(end, other.end),
          Math.min(bottom, other.bottom),
          Math.max(top, other.top));
    }
  }

  private final Problem problem;
  private final SpanTree waiting;
  private final Box[] boxesFromBelow;

  // By a stretch's first section. Each end of time has a wall: -1 and the count of sections.
  private final long[] levels;
  private final int[] next;
  private final int[] previous;

  Skyline(Problem problem) {
    this.problem = problem;
    waiting = new SpanTree(problem);
    boxesFromBelow = boxes(problem);
    levels = new long[problem.sections.count() + 1];
    next = new int[levels.length];
    previous = new int[levels.length];
  }

  /// Returns each buffer's offset, or null if the meter ran out.
  long @Nullable [] build(double[] urgencies, Meter meter) {
    long[] offsets = problem.fixedOffset.clone();
    int wall = problem.sections.count();
    levels[wall] = Long.MAX_VALUE;
    levels[0] = 0;
    previous[0] = -1;
    link(0, wall);
    int stretch = 0;
    for (int left = waiting.refill(urgencies); left > 0; ) {
      int after = next[stretch];
      long levelBefore = stretch == 0 ? Long.MAX_VALUE : levels[previous[stretch]];
      if (levels[after] == levels[stretch]) {
        link(stretch, next[after]);
      } else if (levelBefore <= levels[stretch]) {
        stretch = previous[stretch];
      } else if (levels[after] < levels[stretch]) {
        stretch = after;
      } else {
        int buffer = waiting.take(stretch, after);
        if (buffer == SpanTree.NONE) {
          levels[stretch] = Math.min(levelBefore, levels[after]);
        } else if (meter.spend(1 + boxesFromBelow.length / 512)) {
          offsets[buffer] = place(buffer, stretch);
          left--;
        } else {
          return null;
        }
      }
    }
    return offsets;
  }

  private long place(int buffer, int valley) {
    int start = problem.start[buffer];
    int end = problem.end[buffer];
    long offset = Problem.alignUp(levels[valley], problem.alignment[buffer]);
    for (Box box : boxesFromBelow) {
      if (box.bottom >= offset + problem.size[buffer]) {
        break;
      }
      if (box.top > offset && box.start < end && start < box.end) {
        offset = Problem.alignUp(box.top, problem.alignment[buffer]);
      }
    }
    if (end < next[valley]) {
      levels[end] = levels[valley];
      link(end, next[valley]);
    }
    if (start > valley) {
      link(valley, start);
    }
    link(start, end);
    levels[start] = Problem.alignUp(offset + problem.size[buffer], problem.grain);
    return offset;
  }

  private void link(int stretch, int following) {
    next[stretch] = following;
    previous[following] = stretch;
  }

  private static Box[] boxes(Problem problem) {
    int[] fixed = IntStream.range(0, problem.count).filter(problem::isFixed).toArray();
    long pairs = (long) fixed.length * (problem.count - fixed.length);
    int perBox = (int) Math.min(fixed.length, 1 + pairs / MAX_PAIRS);
    List<Box> boxes = new ArrayList<>();
    for (int i = 0; i < fixed.length; i++) {
      int buffer = fixed[i];
      long offset = problem.fixedOffset[buffer];
      Box box =
          new Box(
              problem.start[buffer], problem.end[buffer], offset, offset + problem.size[buffer]);
      boxes.add(i % perBox == 0 ? box : box.around(boxes.removeLast()));
    }
    Box[] fromBelow = boxes.toArray(Box[]::new);
    Arrays.sort(fromBelow, comparingLong(Box::bottom));
    return fromBelow;
  }
}
