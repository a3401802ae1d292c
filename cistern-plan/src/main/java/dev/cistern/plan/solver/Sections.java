package dev.cistern.plan.solver;

import java.util.Arrays;
import java.util.List;

/// The steps at which the set of live pieces is maximal: after each, a piece ends before another
/// starts.
///
/// Each such step is a section. Two pieces share a step exactly when they share a section, and the
/// pieces that are live at any step are all live in some one section.
final class Sections {
  private final long[] steps;

  Sections(List<Piece> pieces) {
    long[] lowers = pieces.stream().mapToLong(Piece::lower).sorted().toArray();
    long[] uppers = pieces.stream().mapToLong(Piece::upper).sorted().toArray();
    long[] found = new long[lowers.length];
    int count = 0;
    int ended = 0;
    for (int i = 0; i < lowers.length; i++) {
      while (uppers[ended] <= lowers[i]) {
        ended++;
      }
      if (i + 1 == lowers.length || uppers[ended] <= lowers[i + 1]) {
        found[count++] = lowers[i];
      }
    }
    steps = Arrays.copyOf(found, count);
  }

  int count() {
    return steps.length;
  }

  long step(int section) {
    return steps[section];
  }

  /// Returns the first section at or after a step.
  int from(long step) {
    int found = Arrays.binarySearch(steps, step);
    return found >= 0 ? found : ~found;
  }
}
