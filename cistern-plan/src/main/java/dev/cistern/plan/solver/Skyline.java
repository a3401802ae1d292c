package dev.cistern.plan.solver;

import static java.util.Comparator.comparingLong;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/// Builds a plan greedily from the bottom up, without backtracking. Not thread-safe.
///
/// The skyline, which is the top of the placed buffers, is a row of level segments. A segment below
/// both its neighbours is a valley. A valley gets the buffer of highest priority that fits its
/// width, or is raised to its lower neighbour if no buffer fits. The gaps of buffers are not used.
final class Skyline {
  /// Every buffer is tested against every box, so beyond this many pairs, fixed buffers share
  /// boxes.
  private static final int MAX_PAIRS = 1 << 25;

  /// The bounding box of one or more fixed buffers.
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
  private final SpanTree unplaced;
  private final Box[] boxesFromBelow;

  // Indexed by a segment's first section. The sentinels are -1 and the count of sections.
  private final long[] levels;
  private final int[] next;
  private final int[] previous;

  Skyline(Problem problem) {
    this.problem = problem;
    unplaced = new SpanTree(problem);
    boxesFromBelow = boxes(problem);
    levels = new long[problem.sections.count() + 1];
    next = new int[levels.length];
    previous = new int[levels.length];
  }

  /// Returns each buffer's offset, or null if the budget ran out.
  long @Nullable [] build(double[] priorities, WorkBudget budget) {
    long[] offsets = problem.fixedOffset.clone();
    int sentinel = problem.sections.count();
    levels[sentinel] = Long.MAX_VALUE;
    levels[0] = 0;
    previous[0] = -1;
    link(0, sentinel);
    int segment = 0;
    for (int left = unplaced.refill(priorities); left > 0; ) {
      int after = next[segment];
      long levelBefore = segment == 0 ? Long.MAX_VALUE : levels[previous[segment]];
      if (levels[after] == levels[segment]) {
        link(segment, next[after]);
      } else if (levelBefore <= levels[segment]) {
        segment = previous[segment];
      } else if (levels[after] < levels[segment]) {
        segment = after;
      } else {
        int buffer = unplaced.take(segment, after);
        if (buffer == SpanTree.NONE) {
          levels[segment] = Math.min(levelBefore, levels[after]);
        } else if (budget.spend(1 + boxesFromBelow.length / 512)) {
          offsets[buffer] = place(buffer, segment);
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
    levels[start] = Problem.alignUp(offset + problem.size[buffer], problem.granuleBytes);
    return offset;
  }

  private void link(int segment, int following) {
    next[segment] = following;
    previous[following] = segment;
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
