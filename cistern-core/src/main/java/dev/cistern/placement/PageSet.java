package dev.cistern.placement;

import java.util.Arrays;

/// A set of page numbers, changed a run at a time. Runs are half-open. Not thread-safe.
///
/// `java.util.BitSet` would not do: its searches cannot be bounded and its `clear` rescans the set,
/// so the cost of one buffer would grow with the size of the pool.
public final class PageSet {
  private long[] words = new long[0];
  private long size;

  /// Grows the bitmap to cover the pages below `to`. No other method allocates.
  public void cover(long to) {
    int needed = Math.toIntExact((to + 63) >>> 6);
    if (needed > words.length) {
      words = Arrays.copyOf(words, Math.max(needed, words.length + words.length / 2));
    }
  }

  /// Returns the number of pages in the set.
  public long size() {
    return size;
  }

  /// Adds a run, for which [#cover] must have been called.
  public void add(long from, long to) {
    for (long page = from; page < to; page = nextWord(page)) {
      long added = mask(page, to) & ~words[word(page)];
      words[word(page)] |= added;
      size += Long.bitCount(added);
    }
  }

  /// Removes a run.
  public void remove(long from, long to) {
    long end = size == 0 ? 0 : Math.min(to, covered());
    for (long page = from; page < end; page = nextWord(page)) {
      long removed = mask(page, end) & words[word(page)];
      words[word(page)] &= ~removed;
      size -= Long.bitCount(removed);
    }
  }

  /// Sets this to the intersection of `a` and `b`. All three sets must cover the same pages.
  public void setToBoth(PageSet a, PageSet b) {
    size = 0;
    for (int word = 0; word < words.length; word++) {
      words[word] = a.words[word] & b.words[word];
      size += Long.bitCount(words[word]);
    }
  }

  /// Returns the first page of the run that is in the set, or `to`.
  public long firstPresent(long from, long to) {
    long end = Math.min(to, covered());
    long page = first(from, end, 0);
    return page < end ? page : to;
  }

  /// Returns the first page of the run that is not in the set, or `to`.
  public long firstAbsent(long from, long to) {
    return from >= covered() ? Math.min(from, to) : first(from, Math.min(to, covered()), -1);
  }

  /// Returns the end of the last run that starts below `to`, cut off at `to`; or 0.
  public long endOfLastRun(long to) {
    return last(Math.min(to, covered()), 0);
  }

  /// Returns the start of the run that ends at `to`.
  public long startOfRun(long to) {
    return last(to, -1);
  }

  private long first(long from, long to, long flip) {
    for (long page = from; page < to; page = nextWord(page)) {
      long found = (words[word(page)] ^ flip) & mask(page, to);
      if (found != 0) {
        return (page & -64) + Long.numberOfTrailingZeros(found);
      }
    }
    return to;
  }

  /// Returns one more than the last page below `to` whose flipped bit is set, or 0.
  private long last(long to, long flip) {
    for (long end = to; end > 0; end = (end - 1) & -64) {
      long wordStart = (end - 1) & -64;
      long found = (words[word(wordStart)] ^ flip) & mask(wordStart, end);
      if (found != 0) {
        return wordStart + Long.SIZE - Long.numberOfLeadingZeros(found);
      }
    }
    return 0;
  }

  private long covered() {
    return (long) words.length << 6;
  }

  /// Returns the bits of `page`'s word that are in the run from `page` to `to`.
  private static long mask(long page, long to) {
    return (-1L << page) & (to >= nextWord(page) ? -1L : (1L << to) - 1);
  }

  private static int word(long page) {
    return (int) (page >>> 6);
  }

  private static long nextWord(long page) {
    return (page | 63) + 1;
  }
}
