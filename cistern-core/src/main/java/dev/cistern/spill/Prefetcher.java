package dev.cistern.spill;

import dev.cistern.pool.reclaim.Arbitration;
import dev.cistern.spill.SpillStats.Step;
import dev.cistern.spill.catalog.Catalog;
import dev.cistern.spill.catalog.Entry;
import dev.cistern.spill.catalog.Tier;
import dev.cistern.spill.disk.IoThreads;
import java.util.List;
import java.util.concurrent.RejectedExecutionException;

/// Brings entries to the first tier in the background, in the order they were asked for.
final class Prefetcher {
  private final Catalog catalog;
  private final EntryLifecycle lifecycle;
  private final Mover mover;
  private final StepCounters steps;
  private final IoThreads thread;

  Prefetcher(Catalog catalog, EntryLifecycle lifecycle, Mover mover, StepCounters steps) {
    this.catalog = catalog;
    this.lifecycle = lifecycle;
    this.mover = mover;
    this.steps = steps;
    thread = new IoThreads("cistern-prefetch " + catalog.name, 1);
  }

  void request(Entry entry) {
    if (catalog.requestPrefetch(entry)) {
      try {
        thread.execute(() -> fetch(entry));
      } catch (RejectedExecutionException _) {
        // The store has just been closed.
      }
    }
  }

  /// Drops the prefetches that have not begun.
  void stop() {
    thread.shutDown();
  }

  /// Waits for the thread to end. Call this once the catalog is closed and no move is under way.
  void join() {
    thread.shutDownAndJoin();
  }

  private void fetch(Entry entry) {
    try {
      if (catalog.latchForPrefetch(entry)) {
        try {
          load(entry);
        } finally {
          lifecycle.unlatch(entry);
        }
      }
    } catch (RuntimeException | InterruptedException _) {
      // The entry's next lease will meet the same fault, and has a caller to throw it to.
    }
  }

  private void load(Entry entry) throws InterruptedException {
    long startNanos = System.nanoTime();
    Tier first = catalog.tiers.getFirst();
    if (mover.allocate(List.of(entry), first, demand -> Arbitration.background(demand, null))
        == null) {
      mover.awaitFences(entry);
      mover.fill(entry, first);
      steps.record(Step.PREFETCH, entry.byteSize, startNanos);
    }
  }
}
