package dev.cistern.plan.solver;

import static java.util.Comparator.comparingLong;
import static java.util.stream.Collectors.joining;

import dev.cistern.plan.BufferLifetime;
import java.util.List;
import java.util.Locale;

/// A peak that no plan can go below. The `witnesses` need that much even with no other buffer.
record LowerBound(long bytes, List<BufferLifetime> witnesses) {
  static final LowerBound NONE = new LowerBound(0, List.of());

  /// Keeps a message to one readable line.
  private static final int MAX_NAMED_BUFFERS = 5;

  private record Load(long step, long bytes) {}

  /// Returns the best of the bounds that need no search.
  static LowerBound of(List<BufferLifetime> buffers, Problem problem) {
    LowerBound best = NONE;
    for (BufferLifetime buffer : buffers) {
      long end = buffer.fixedOffset().orElse(0) + buffer.byteSize();
      if (end > best.bytes) {
        best = new LowerBound(end, List.of(buffer));
      }
    }
    if (problem.count == 0) {
      return best;
    }
    Load busiest = busiest(problem, 1);
    best = best.orHigher(new LowerBound(busiest.bytes, liveAt(busiest.step, problem.buffers)));
    if (problem.granuleBytes > 1 && problem.exact) {
      // Every buffer but the topmost takes whole granules.
      Load padded = busiest(problem, problem.granuleBytes);
      List<BufferLifetime> live = liveAt(padded.step, problem.buffers);
      long topPaddingBytes =
          live.stream()
              .flatMap(buffer -> Piece.of(buffer).stream())
              .mapToLong(piece -> -piece.byteSize() & (problem.granuleBytes - 1))
              .max()
              .orElseThrow();
      best = best.orHigher(new LowerBound(padded.bytes - topPaddingBytes, live));
    }
    return best;
  }

  LowerBound orHigher(LowerBound other) {
    return other.bytes > bytes ? other : this;
  }

  /// Explains why a capacity below this bound is not enough.
  Solution.Infeasibility explain(long capacityBytes) {
    List<BufferLifetime> largestFirst =
        witnesses.stream().sorted(comparingLong(BufferLifetime::byteSize).reversed()).toList();
    BufferLifetime largest = largestFirst.getFirst();
    List<String> ids = largestFirst.stream().map(BufferLifetime::id).toList();
    String opening = format("Cannot fit in %,d bytes: ", capacityBytes);
    if (witnesses.size() == 1) {
      String reason =
          format("at step %d, '%s' alone needs %,d.", largest.lower(), largest.id(), bytes);
      return new Solution.Infeasibility(largest.lower(), ids, opening + reason);
    }
    Load busiest = busiest(new Problem(witnesses), 1);
    String reason =
        busiest.bytes > capacityBytes
            ? format("at step %d, %,d buffers hold %,d", busiest.step, ids.size(), busiest.bytes)
            : format(
                "every placement of %,d buffers needs more, though they hold at most %,d, at step %d",
                ids.size(), busiest.bytes, busiest.step);
    String names =
        largestFirst.stream()
            .limit(MAX_NAMED_BUFFERS)
            .map(buffer -> format("'%s' (%,d)", buffer.id(), buffer.byteSize()))
            .collect(joining(", "));
    String rest =
        ids.size() > MAX_NAMED_BUFFERS
            ? format(" and %,d more", ids.size() - MAX_NAMED_BUFFERS)
            : "";
    return new Solution.Infeasibility(
        busiest.step, ids, opening + reason + ". They are " + names + rest + ".");
  }

  /// Returns the first step with the most live bytes, rounding each piece up to the granule.
  private static Load busiest(Problem problem, long granuleBytes) {
    Sections sections = problem.sections;
    long[] changes = new long[sections.count() + 1];
    int column = 0;
    for (BufferLifetime buffer : problem.buffers) {
      for (Piece piece : Piece.of(buffer)) {
        changes[problem.columnStart[column]] += Problem.alignUp(piece.byteSize(), granuleBytes);
        changes[problem.columnEnd[column++]] -= Problem.alignUp(piece.byteSize(), granuleBytes);
      }
    }
    Load busiest = new Load(0, 0);
    long bytes = 0;
    for (int section = 0; section < sections.count(); section++) {
      bytes += changes[section];
      if (bytes > busiest.bytes) {
        busiest = new Load(sections.step(section), bytes);
      }
    }
    return busiest;
  }

  private static List<BufferLifetime> liveAt(long step, List<BufferLifetime> buffers) {
    return buffers.stream()
        .filter(buffer -> buffer.lower() <= step && step < buffer.upper())
        .filter(buffer -> Piece.of(buffer).stream().anyMatch(piece -> piece.isLiveAt(step)))
        .toList();
  }

  @SuppressWarnings("AnnotateFormatMethod") // The annotation would be a dependency.
  private static String format(String template, Object... values) {
    return String.format(Locale.ROOT, template, values);
  }
}
