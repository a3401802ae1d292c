package dev.cistern.plan;

import static java.util.Comparator.comparingLong;
import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Locale;

/// A peak that no plan can go below, and buffers that force it by themselves.
record Bound(long bytes, List<BufferLifetime> culprits) {
  static final Bound NONE = new Bound(0, List.of());

  /// How many buffers a message names.
  private static final int NAMED = 5;

  private record Load(long step, long bytes) {}

  /// Returns the best of the bounds that need no search.
  static Bound of(List<BufferLifetime> buffers, Problem problem) {
    Bound best = NONE;
    for (BufferLifetime buffer : buffers) {
      long end = buffer.fixedOffset().orElse(0) + buffer.byteSize();
      if (end > best.bytes) {
        best = new Bound(end, List.of(buffer));
      }
    }
    if (problem.count == 0) {
      return best;
    }
    Load busiest = busiest(problem, 1);
    best = best.orHigher(new Bound(busiest.bytes, liveAt(busiest.step, problem.buffers)));
    if (problem.grain > 1 && problem.exact) {
      // All but the topmost buffer take whole grains.
      Load padded = busiest(problem, problem.grain);
      List<BufferLifetime> live = liveAt(padded.step, problem.buffers);
      long sparedBytes =
          live.stream()
              .flatMap(buffer -> Piece.of(buffer).stream())
              .mapToLong(piece -> -piece.byteSize() & (problem.grain - 1))
              .max()
              .orElseThrow();
      best = best.orHigher(new Bound(padded.bytes - sparedBytes, live));
    }
    return best;
  }

  Bound orHigher(Bound other) {
    return other.bytes > bytes ? other : this;
  }

  /// Words this bound as the reason why a smaller capacity is not enough.
  Obstacle against(long capacityBytes) {
    List<BufferLifetime> largestFirst =
        culprits.stream().sorted(comparingLong(BufferLifetime::byteSize).reversed()).toList();
    BufferLifetime largest = largestFirst.getFirst();
    List<String> ids = largestFirst.stream().map(BufferLifetime::id).toList();
    String opening = words("Cannot fit in %,d bytes: ", capacityBytes);
    if (culprits.size() == 1) {
      String reason =
          words("at step %d, '%s' alone needs %,d.", largest.lower(), largest.id(), bytes);
      return new Obstacle(largest.lower(), ids, opening + reason);
    }
    Load busiest = busiest(new Problem(culprits), 1);
    String reason =
        busiest.bytes > capacityBytes
            ? words("at step %d, %,d buffers hold %,d", busiest.step, ids.size(), busiest.bytes)
            : words(
                "every placement of %,d buffers needs more, though they hold at most %,d, at step %d",
                ids.size(), busiest.bytes, busiest.step);
    String names =
        largestFirst.stream()
            .limit(NAMED)
            .map(buffer -> words("'%s' (%,d)", buffer.id(), buffer.byteSize()))
            .collect(joining(", "));
    String rest = ids.size() > NAMED ? words(" and %,d more", ids.size() - NAMED) : "";
    return new Obstacle(busiest.step, ids, opening + reason + ". They are " + names + rest + ".");
  }

  /// Returns the first step with the most bytes, counting each piece in whole grains.
  private static Load busiest(Problem problem, long grain) {
    Sections sections = problem.sections;
    long[] changes = new long[sections.count() + 1];
    int column = 0;
    for (BufferLifetime buffer : problem.buffers) {
      for (Piece piece : Piece.of(buffer)) {
        changes[problem.columnStart[column]] += Problem.alignUp(piece.byteSize(), grain);
        changes[problem.columnEnd[column++]] -= Problem.alignUp(piece.byteSize(), grain);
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
  private static String words(String format, Object... values) {
    return String.format(Locale.ROOT, format, values);
  }
}
