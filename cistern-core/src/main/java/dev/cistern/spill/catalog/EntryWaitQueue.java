package dev.cistern.spill.catalog;

import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;

/// Makes a caller wait until none of its entries is latched. Guarded by the [Catalog].
///
/// With many entries in a busy store, that moment might never come. So a caller that has missed it
/// a few times starts a queue, and every later caller joins that queue. Nothing is loaded
/// meanwhile, and there is only so much to evict, so the first caller's entries are all released in
/// the end.
final class EntryWaitQueue {
  private static final int MAX_TRIES_BEFORE_QUEUEING = 3;

  private final EntryTable table;
  private final ChangeSignal changes;
  private final SequencedSet<Thread> queue = new LinkedHashSet<>();

  EntryWaitQueue(EntryTable table, ChangeSignal changes) {
    this.table = table;
    this.changes = changes;
  }

  /// The caller must hold no latch.
  ///
  /// @throws IllegalStateException if an entry is closed, before or during the wait
  void awaitUnlatched(List<Entry> entries) throws InterruptedException {
    for (int tries = 0; queue.isEmpty() && tries < MAX_TRIES_BEFORE_QUEUEING; tries++) {
      if (areUnlatched(entries)) {
        return;
      }
      for (Entry entry : entries) {
        int unlatchCount = entry.unlatchCount;
        while (entry.isLatched() && entry.unlatchCount == unlatchCount && !entry.isClosed) {
          changes.await();
        }
      }
    }
    queue.add(Thread.currentThread());
    try {
      while (!areUnlatched(entries) || !queue.getFirst().equals(Thread.currentThread())) {
        changes.await();
      }
    } finally {
      queue.remove(Thread.currentThread());
      changes.signalAll();
    }
  }

  private boolean areUnlatched(List<Entry> entries) {
    table.requireOpen();
    boolean areUnlatched = true;
    for (Entry entry : entries) {
      table.requireOpen(entry);
      areUnlatched &= !entry.isLatched();
    }
    return areUnlatched;
  }
}
