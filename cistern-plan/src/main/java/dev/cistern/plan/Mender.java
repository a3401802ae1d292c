package dev.cistern.plan;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SplittableRandom;

/// Lowers a long plan where it is highest, by searching a window of time there while all else stays
/// fixed. It proves nothing, but needs no search of the whole. Not thread-safe.
final class Mender {
  /// A shorter problem is better searched whole.
  private static final int MIN_BUFFERS = 4096;

  /// A window reaches this many buffers to each side of the highest, doubled up to three times.
  private static final int REACH = 128;

  /// A window that overlaps more buffers than this is passed over.
  private static final int MAX_BUFFERS = 8192;

  /// The failed branches in the shortest search. Fixed surroundings make a window hard.
  private static final int FAILURES = 500;

  /// The most of the way down to the goal that one window is asked to go.
  private static final double LONGEST_STEP = 1 / 3.0;

  private final Part part;
  private final Problem problem;
  private final SplittableRandom random;

  /// The window: the buffers that may move, and fixed ones that stand for all others there.
  private final List<BufferLifetime> window = new ArrayList<>();

  private final Map<String, Integer> movableById = new HashMap<>();

  /// A plan as low as the part's, and lower in the windows mended since.
  private long[] offsets;

  Mender(Part part, SplittableRandom random) {
    this.part = part;
    this.problem = part.problem;
    this.random = random;
    offsets = part.offsets();
  }

  static boolean suits(Problem problem) {
    return problem.exact && problem.count > MIN_BUFFERS;
  }

  /// Searches one window, and offers the part any plan that comes of it.
  void round(long goalBytes, long length, Meter meter) {
    if (part.peakBytes() < problem.peakBytes(offsets)) {
      offsets = part.offsets();
    }
    int highest = 0;
    for (int buffer = 1; buffer < problem.count; buffer++) {
      highest = top(buffer) > top(highest) ? buffer : highest;
    }
    double share = LONGEST_STEP * random.nextDouble() * random.nextDouble();
    long capacityBytes = top(highest) - 1 - (long) (share * (double) (top(highest) - goalBytes));
    int reach = REACH << random.nextInt(4);
    int from = problem.start[Math.max(0, highest - reach)];
    int to = problem.end[Math.min(problem.count - 1, highest + reach)];
    gather(from, Math.max(to, problem.end[highest]), capacityBytes);
    if (meter.spend(problem.count / 128 + 2L * window.size()) && window.size() <= MAX_BUFFERS) {
      search(new Problem(window), capacityBytes, FAILURES * length, meter);
    }
  }

  private void search(Problem small, long capacityBytes, long failures, Meter meter) {
    if (!Overlaps.areAffordable(small)) {
      return;
    }
    Search search = new Search(small, new Overlaps(small), random);
    if (search.attempt(capacityBytes, failures, meter) instanceof Verdict.Fits(long[] found)) {
      offsets = offsets.clone();
      for (int buffer = 0; buffer < small.count; buffer++) {
        if (!small.isFixed(buffer)) {
          offsets[Objects.requireNonNull(movableById.get(small.buffers.get(buffer).id()))] =
              found[buffer];
        }
      }
      part.offer(offsets);
    }
  }

  /// Fills the window for the sections `[from, to)`. What lies wholly inside them may move.
  private void gather(int from, int to, long capacityBytes) {
    window.clear();
    movableById.clear();
    for (int buffer = 0;
        buffer < problem.count && problem.start[buffer] < to && window.size() <= MAX_BUFFERS;
        buffer++) {
      if (problem.start[buffer] >= from && problem.end[buffer] <= to && !problem.isFixed(buffer)) {
        window.add(problem.buffers.get(buffer));
        movableById.put(window.getLast().id(), buffer);
      } else if (problem.end[buffer] > from && offsets[buffer] < capacityBytes) {
        addStandIns(buffer, from, to, capacityBytes);
      }
    }
  }

  /// Adds what the window sees of a buffer that stays, up to the capacity.
  private void addStandIns(int buffer, int from, int to, long capacityBytes) {
    for (int own = problem.firstColumn[buffer]; own < problem.firstColumn[buffer + 1]; own++) {
      int start = Math.max(from, problem.columnStart[own]);
      int end = Math.min(to, problem.columnEnd[own]);
      if (start < end) {
        long lower = problem.sections.step(start);
        long upper = problem.sections.step(end - 1) + 1;
        long byteSize = Math.min(problem.height[own], capacityBytes - offsets[buffer]);
        window.add(
            BufferLifetime.of("stand-in", lower, upper, byteSize)
                .aligned(problem.grain)
                .fixedAt(offsets[buffer]));
      }
    }
  }

  private long top(int buffer) {
    return offsets[buffer] + problem.size[buffer];
  }
}
