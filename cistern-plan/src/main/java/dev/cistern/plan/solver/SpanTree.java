package dev.cistern.plan.solver;

import java.util.SplittableRandom;
import java.util.stream.IntStream;

/// Hands out the buffer of highest priority whose span lies inside a range of sections. Not
/// thread-safe.
///
/// This is a k-d tree over (start, end), so a query takes O(√n) at worst. The node for the
/// positions `[left, right)` is the middle position, and summarises the buffers in that range that
/// are not yet taken.
final class SpanTree {
  static final int NONE = -1;

  // By position.
  private final int[] buffers;
  private final int[] starts;
  private final int[] ends;
  private final double[] priorities;
  private final boolean[] taken;

  // By node.
  private final int[] highestPriority;
  private final int[] latestStart;
  private final int[] earliestEnd;

  private int found;

  /// Holds the buffers that are not fixed.
  SpanTree(Problem problem) {
    buffers =
        IntStream.range(0, problem.count).filter(buffer -> !problem.isFixed(buffer)).toArray();
    arrange(0, buffers.length, problem.start, problem.end, new SplittableRandom(0));
    starts = IntStream.of(buffers).map(buffer -> problem.start[buffer]).toArray();
    ends = IntStream.of(buffers).map(buffer -> problem.end[buffer]).toArray();
    priorities = new double[buffers.length];
    taken = new boolean[buffers.length];
    highestPriority = new int[buffers.length];
    latestStart = new int[buffers.length];
    earliestEnd = new int[buffers.length];
  }

  /// Puts every buffer back, and returns their number.
  int refill(double[] priorityByBuffer) {
    refill(0, buffers.length, priorityByBuffer);
    return buffers.length;
  }

  /// Removes and returns the buffer of highest priority inside `[start, end)`, or returns [#NONE].
  int take(int start, int end) {
    found = NONE;
    find(0, buffers.length, start, end);
    if (found == NONE) {
      return NONE;
    }
    taken[found] = true;
    updateDownTo(found, 0, buffers.length);
    return buffers[found];
  }

  private void find(int left, int right, int start, int end) {
    if (left == right) {
      return;
    }
    int node = (left + right) >>> 1;
    int best = highestPriority[node];
    if (best == NONE
        || latestStart[node] < start
        || earliestEnd[node] > end
        || !beats(best, found)) {
      return;
    }
    if (starts[best] >= start && ends[best] <= end) {
      found = best;
      return;
    }
    if (!taken[node] && starts[node] >= start && ends[node] <= end && beats(node, found)) {
      found = node;
    }
    find(left, node, start, end);
    find(node + 1, right, start, end);
  }

  private boolean beats(int position, int other) {
    return other == NONE || priorities[position] > priorities[other];
  }

  private void refill(int left, int right, double[] priorityByBuffer) {
    if (left < right) {
      int node = (left + right) >>> 1;
      taken[node] = false;
      priorities[node] = priorityByBuffer[buffers[node]];
      refill(left, node, priorityByBuffer);
      refill(node + 1, right, priorityByBuffer);
      update(left, right);
    }
  }

  private void updateDownTo(int position, int left, int right) {
    int node = (left + right) >>> 1;
    if (position < node) {
      updateDownTo(position, left, node);
    } else if (position > node) {
      updateDownTo(position, node + 1, right);
    }
    update(left, right);
  }

  private void update(int left, int right) {
    int node = (left + right) >>> 1;
    highestPriority[node] = taken[node] ? NONE : node;
    latestStart[node] = taken[node] ? Integer.MIN_VALUE : starts[node];
    earliestEnd[node] = taken[node] ? Integer.MAX_VALUE : ends[node];
    include(node, left, node);
    include(node, node + 1, right);
  }

  private void include(int node, int left, int right) {
    int child = (left + right) >>> 1;
    if (left < right && highestPriority[child] != NONE) {
      if (beats(highestPriority[child], highestPriority[node])) {
        highestPriority[node] = highestPriority[child];
      }
      latestStart[node] = Math.max(latestStart[node], latestStart[child]);
      earliestEnd[node] = Math.min(earliestEnd[node], earliestEnd[child]);
    }
  }

  /// Brings the median by `keys` to the middle, and arranges each half by the other key.
  private void arrange(int left, int right, int[] keys, int[] otherKeys, SplittableRandom random) {
    if (right - left < 2) {
      return;
    }
    int middle = (left + right) >>> 1;
    int low = left;
    int high = right - 1;
    while (low < high) {
      int pivot = keys[buffers[random.nextInt(low, high + 1)]];
      int up = low;
      int down = high;
      while (up <= down) {
        if (keys[buffers[up]] < pivot) {
          up++;
        } else if (keys[buffers[down]] > pivot) {
          down--;
        } else {
          int swapped = buffers[up];
          buffers[up++] = buffers[down];
          buffers[down--] = swapped;
        }
      }
      low = down < middle ? up : low;
      high = up > middle ? down : high;
    }
    arrange(left, middle, otherKeys, keys, random);
    arrange(middle + 1, right, otherKeys, keys, random);
  }
}
