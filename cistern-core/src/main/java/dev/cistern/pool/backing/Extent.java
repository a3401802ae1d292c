package dev.cistern.pool.backing;

import dev.cistern.placement.PageSet;
import dev.cistern.pool.limit.Alarm;
import dev.cistern.spi.Block;

/// One reservation of addresses, and the state of each of its pages. Guarded by the placement lock.
///
/// Invariant: a committed page is idle exactly when no taken range touches it.
final class Extent {
  final int number;
  final Upstream.Grant grant;
  final Block reservation;

  /// The position of page 0.
  final long start;

  final long pageCount;
  final PageSet committed = new PageSet();
  final PageSet idle = new PageSet();

  /// The pages that were idle at the last tick, and have been ever since.
  private final PageSet unbroken = new PageSet();

  /// As of the last tick, `aged[n]` had been idle at n + 2 ticks in a row.
  private final PageSet[] aged = new PageSet[Alarm.TICKS - 1];

  /// Which of its heap's spaces this is part of, and what that needs to remove it.
  int space;

  int added;
  int takenRanges;

  Extent(int number, Upstream.Grant grant, long start, long pageCount) {
    this.number = number;
    this.grant = grant;
    reservation = grant.block();
    this.start = start;
    this.pageCount = pageCount;
    for (int age = 0; age < aged.length; age++) {
      aged[age] = new PageSet();
    }
  }

  /// Makes sure that pages below `to` can be committed without allocating.
  void cover(long to) {
    for (PageSet pages : aged) {
      pages.cover(to);
    }
    unbroken.cover(to);
    idle.cover(to);
    committed.cover(to);
  }

  void markBusy(long from, long to) {
    idle.remove(from, to);
    unbroken.remove(from, to);
    overdue().remove(from, to);
  }

  /// Marks the committed ones among pages that no taken range touches.
  void markIdle(long from, long to) {
    for (long page = committed.firstPresent(from, to); page < to; ) {
      long end = committed.firstAbsent(page, to);
      idle.add(page, end);
      page = committed.firstPresent(end, to);
    }
  }

  void markCommitted(long from, long to) {
    committed.add(from, to);
    idle.add(from, to);
  }

  void markUncommitted(long from, long to) {
    committed.remove(from, to);
    markBusy(from, to);
  }

  /// Returns how many pages of a run have no memory.
  long missingPages(long from, long to) {
    long missing = 0;
    for (long page = committed.firstAbsent(from, to); page < to; ) {
      long end = committed.firstPresent(page, to);
      missing += end - page;
      page = committed.firstAbsent(end, to);
    }
    return missing;
  }

  void tick() {
    for (int age = aged.length - 1; age >= 0; age--) {
      aged[age].setToBoth(age == 0 ? unbroken : aged[age - 1], unbroken);
    }
    unbroken.setToBoth(idle, idle);
  }

  /// Returns the idle pages that were due to go back at the last tick.
  PageSet overdue() {
    return aged[aged.length - 1];
  }
}
