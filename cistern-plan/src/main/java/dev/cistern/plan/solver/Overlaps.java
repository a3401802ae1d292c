package dev.cistern.plan.solver;

import static java.util.Comparator.comparingInt;
import static java.util.Comparator.comparingLong;

import java.util.stream.IntStream;

/// The columns in each section. Immutable.
///
/// There is no list of overlapping pairs. A neighbour of a column is either in that column's first
/// section, or starts in one of its later sections.
final class Overlaps {
  /// 64 MiB of lists. A search through more would be too slow to help.
  private static final long MAX_ENTRIES = 1 << 24;

  /// Each step of a search looks at every buffer, so a single descent through more takes minutes.
  private static final int MAX_BUFFERS = 1 << 15;

  /// By section: its columns, tallest first.
  final int[][] bySection;

  final int[] byStart;

  /// By section: the index in [#byStart] of the first column that starts there or later.
  final int[] firstStarting;

  /// By section: the most padding of any column in it.
  final long[] maxPaddingBytes;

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
    bySection = new int[sections][];
    for (int section = 0; section < sections; section++) {
      bySection[section] = new int[counts[section]];
      counts[section + 1] += counts[section];
      firstStarting[section + 1] += firstStarting[section];
    }
    maxPaddingBytes = new long[sections];
    for (int column :
        columns(problem).boxed().sorted(comparingLong(each -> problem.height[each])).toList()) {
      for (int section = problem.columnStart[column];
          section < problem.columnEnd[column];
          section++) {
        bySection[section][--counts[section]] = column;
        maxPaddingBytes[section] = Math.max(maxPaddingBytes[section], problem.padding[column]);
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
