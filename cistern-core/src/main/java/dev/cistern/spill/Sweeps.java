package dev.cistern.spill;

import dev.cistern.spill.SpillStats.Step;
import java.util.List;
import java.util.OptionalLong;

/// What looks at every entry of a store.
final class Sweeps {
  private Sweeps() {}

  /// See [SpillStore#dropClean].
  static long dropClean(Catalog catalog) {
    List<Entry> entries;
    synchronized (catalog) {
      entries = List.copyOf(catalog.entries);
    }
    long freedBytes = 0;
    for (Entry entry : entries) {
      long startNanos = System.nanoTime();
      List<Replica> clean = beginOnClean(catalog, entry);
      if (!clean.isEmpty()) {
        try {
          catalog.awaitMarks(entry);
          catalog.free(clean);
        } finally {
          catalog.end(entry);
        }
        clean.forEach(_ -> catalog.meter.record(Step.EVICT, entry.byteSize, startNanos));
        freedBytes += clean.size() * entry.byteSize;
      }
    }
    return freedBytes;
  }

  /// See [SpillStore#sizeAt].
  static OptionalLong sizeAt(Catalog catalog, long address) {
    synchronized (catalog) {
      return catalog.entries.stream()
          .filter(entry -> entry.byteSize > 0)
          .filter(entry -> entry.presentCopies().stream().anyMatch(c -> c.startsAt(address)))
          .mapToLong(entry -> entry.byteSize)
          .findFirst();
    }
  }

  /// Returns the copies that can go. If there are any, the caller is now at work on the entry.
  private static List<Replica> beginOnClean(Catalog catalog, Entry entry) {
    synchronized (catalog) {
      if (entry.isClosed || entry.work != Entry.Work.NONE) {
        return List.of();
      }
      List<Replica> copies = entry.presentCopies();
      if (!entry.isBlank && entry.onDisk == null) {
        copies.removeLast();
      }
      copies.removeIf(copy -> copy.status == Replica.Status.PINNED);
      if (!copies.isEmpty()) {
        catalog.begin(entry, Entry.Work.MOVING);
      }
      return copies;
    }
  }
}
