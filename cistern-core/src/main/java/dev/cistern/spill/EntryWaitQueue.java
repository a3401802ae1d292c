package dev.cistern.spill;

import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;

/// Finds each caller a moment at which nobody is at work on any of its entries. Guarded by the
/// [Catalog].
///
/// With many entries in a busy store that moment might never come. So a caller who has missed it a
/// few times starts a line, which all later ones join. Nothing more is brought in meanwhile, and
/// there is only so much to evict, so the work on the first one's entries ends.
final class EntryWaitQueue {
  private static final int MISSES_BEFORE_LINE = 3;

  private final Catalog catalog;
  private final SequencedSet<Thread> line = new LinkedHashSet<>();

  EntryWaitQueue(Catalog catalog) {
    this.catalog = catalog;
  }

  /// The caller holds the lock, and is at work on nothing.
  ///
  /// @throws IllegalStateException if an entry is closed, or becomes so
  void await(List<Entry> entries) throws InterruptedException {
    for (int misses = 0; line.isEmpty() && misses < MISSES_BEFORE_LINE; misses++) {
      if (areFree(entries)) {
        return;
      }
      for (Entry entry : entries) {
        int worksDone = entry.worksDone;
        while (entry.work != Entry.Work.NONE && entry.worksDone == worksDone && !entry.isClosed) {
          catalog.sleep();
        }
      }
    }
    line.add(Thread.currentThread());
    try {
      while (!areFree(entries) || !line.getFirst().equals(Thread.currentThread())) {
        catalog.sleep();
      }
    } finally {
      line.remove(Thread.currentThread());
      catalog.wakeSleepers();
    }
  }

  private boolean areFree(List<Entry> entries) {
    catalog.requireOpen();
    boolean areFree = true;
    for (Entry entry : entries) {
      catalog.requireOpen(entry);
      areFree &= entry.work == Entry.Work.NONE;
    }
    return areFree;
  }
}
