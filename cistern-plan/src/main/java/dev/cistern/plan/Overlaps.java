package dev.cistern.plan;

import static java.util.Comparator.comparingInt;
import static java.util.Comparator.comparingLong;

import java.util.stream.IntStream;

/// Which columns stand in each section. Immutable.
///
/// There is no list of pairs. What overlaps a column either stands in its first section or starts
/// in a later one of its own.
final class Overlaps {
  /// 64 MiB of lists. A search through more would be too slow to help.
  private static final long MAX_ENTRIES = 1 << 24;

  /// Each step of a search looks at every buffer, so a single descent through more takes minutes.
  private static final int MAX_BUFFERS = 1 << 15;

  /// By section, tallest first.
  final int[][] standing;

  final int[] byStart;

  /// By section: the place in [#byStart] of the first column that starts there or later.
  final int[] firstStarting;

  /// By section: the most padding of any column in it.
  final long[] mostPadding;

  Overlaps(Problem problem) {
    int sections = problem.sections.count();
    byStart =
        columns(problem)
            .boxed()
            .sorted(comparingInt(column -> problem.columnStart[column]))
            .mapToInt(column -> column)
            .toArray();
    firstStarting = new int[sections + 1];
    int[] counts = new int[sections + 1];
    for (int column : byStart) {
      firstStarting[problem.columnStart[column] + 1]++;
      counts[problem.columnStart[column]]++;
      counts[problem.columnEnd[column]]--;
    }
    standing = new int[sections][];
    for (int section = 0; section < sections; section++) {
      standing[section] = new int[counts[section]];
      counts[section + 1] += counts[section];
      firstStarting[section + 1] += firstStarting[section];
    }
    mostPadding = new long[sections];
    for (int column :
        columns(problem).boxed().sorted(comparingLong(each -> problem.height[each])).toList()) {
      for (int section = problem.columnStart[column];
          section < problem.columnEnd[column];
          section++) {
        standing[section][--counts[section]] = column;
        mostPadding[section] = Math.max(mostPadding[section], problem.padding[column]);
      }
    }
  }

  static boolean areAffordable(Problem problem) {
    return problem.count <= MAX_BUFFERS
        && columns(problem)
                .mapToLong(column -> problem.columnEnd[column] - problem.columnStart[column])
                .sum()
            <= MAX_ENTRIES;
  }

  private static IntStream columns(Problem problem) {
    return IntStream.range(0, problem.owner.length);
  }
}
