package dev.cistern.spill;

import dev.cistern.pool.reclaim.Arbitration;
import dev.cistern.spill.SpillStats.Step;
import dev.cistern.spill.disk.IoThreads;
import java.util.List;
import java.util.concurrent.RejectedExecutionException;

/// Brings entries to the first tier in the background, in the order they were asked for.
final class Prefetcher {
  private final Catalog catalog;
  private final Mover mover;
  private final IoThreads crew;

  Prefetcher(Catalog catalog, Mover mover) {
    this.catalog = catalog;
    this.mover = mover;
    crew = new IoThreads("cistern-prefetch " + catalog.name, 1);
  }

  void request(Entry entry) {
    synchronized (catalog) {
      catalog.requireOpen(entry);
      if (entry.isPrefetchWanted) {
        return;
      }
      if (entry.copies[0] != null && entry.work == Entry.Work.NONE) {
        catalog.touch(entry);
        catalog.refresh(entry);
        return;
      }
      entry.isPrefetchWanted = true;
    }
    try {
      crew.execute(() -> fetch(entry));
    } catch (RejectedExecutionException _) {
      // The store has just been closed.
    }
  }

  void stop() {
    crew.shutDown();
  }

  /// Waits for the thread to end. Call this once the catalog is closed and no move is under way.
  void join() {
    crew.shutDownAndJoin();
  }

  private void fetch(Entry entry) {
    try {
      if (begin(entry)) {
        try {
          load(entry);
        } finally {
          catalog.end(entry);
        }
      }
    } catch (RuntimeException | InterruptedException _) {
      // The lease that this was for will meet the same fault, and has a caller to throw it to.
    }
  }

  private boolean begin(Entry entry) throws InterruptedException {
    synchronized (catalog) {
      if (entry.isPrefetchWanted) {
        catalog.turns.await(List.of(entry));
      }
      boolean isWanted = entry.isPrefetchWanted;
      entry.isPrefetchWanted = false;
      if (!isWanted || entry.hasWriter || entry.copies[0] != null) {
        return false;
      }
      catalog.touch(entry);
      catalog.begin(entry, Entry.Work.MOVING);
      return true;
    }
  }

  private void load(Entry entry) throws InterruptedException {
    long startNanos = System.nanoTime();
    Tier first = catalog.tiers.getFirst();
    if (mover.allocate(List.of(entry), first, demand -> Arbitration.background(demand, null))
        == null) {
      catalog.awaitMarks(entry);
      mover.fill(entry, first);
      catalog.meter.record(Step.PREFETCH, entry.byteSize, startNanos);
    }
  }
}
