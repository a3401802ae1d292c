package dev.cistern.spill;

import dev.cistern.internal.Cleanup;
import dev.cistern.internal.JvmHeadroom;
import dev.cistern.spi.DeviceQueue;
import dev.cistern.spill.SpillStats.Step;
import dev.cistern.spill.catalog.Catalog;
import dev.cistern.spill.catalog.Entry;
import dev.cistern.spill.catalog.Replica;
import dev.cistern.spill.catalog.UseFence;
import java.util.List;

/// Ends leases, latches and entries, and closes the buffers that this leaves unused. These are the
/// steps that must run outside the catalog's lock. Thread-safe.
///
/// A closed entry is disposed of by its last user: the thread that closes it, or else the one that
/// ends its last lease or releases its latch.
final class EntryLifecycle implements Replica.LeaseListener {
  private final Catalog catalog;
  private final StepCounters steps;

  EntryLifecycle(Catalog catalog, StepCounters steps) {
    this.catalog = catalog;
    this.steps = steps;
  }

  /// Closes replicas of latched entries, and only then removes them from the catalog. In the other
  /// order, their pool would for a moment see live memory that nobody can evict.
  void free(List<Replica> replicas) {
    try {
      Cleanup.forEach(replicas, replica -> replica.buffer.close());
    } finally {
      catalog.removeReplicas(replicas);
    }
  }

  /// Releases an entry's latch. This frees any replica that was never filled, and the whole entry
  /// if it was closed meanwhile.
  void unlatch(Entry entry) {
    try {
      List<Replica> unfilled = entry.presentReplicas();
      unfilled.removeIf(Replica::isFilled);
      if (!unfilled.isEmpty()) {
        free(unfilled);
      }
    } finally {
      if (!catalog.unlatchUnlessAbandoned(entry)) {
        dispose(entry);
      }
    }
  }

  @Override
  public void leaseClosed(Replica replica, boolean wrote, List<DeviceQueue> queues) {
    Entry entry = replica.entry;
    List<UseFence> superseded =
        queues.isEmpty() ? List.of() : catalog.addFences(entry, UseFence.now(queues, wrote));
    if (catalog.endLease(replica, wrote)) {
      dispose(entry);
    }
    replica.tier.access.wake();
    if (!superseded.isEmpty()) {
      Cleanup.forEach(superseded, UseFence::close);
    }
  }

  /// Closes an entry. A second call finishes what an `Error` cut short.
  void close(Entry entry) {
    JvmHeadroom.requireStack();
    if (catalog.markClosed(entry)) {
      dispose(entry);
    }
  }

  /// Closes every entry that exists now.
  void closeAll() {
    Cleanup.forEach(catalog.entries(), this::close);
  }

  /// Closes the entry of a write lease, and leaves the buffer of its only replica to the caller.
  void detach(Replica replica) {
    if (catalog.detach(replica)) {
      dispose(replica.entry);
    }
  }

  /// Frees an entry that is closed and latched. The pools wait for any device work on its buffers.
  ///
  /// The latch is released whatever is thrown. If an `Error` leaves a buffer open, the entry stays
  /// in the catalog, where the next close of the entry or of the store finds it.
  void dispose(Entry entry) {
    long startNanos = System.nanoTime();
    try {
      closeBuffers(entry);
    } finally {
      if (catalog.endDisposal(entry)) {
        Cleanup.forEach(catalog.takeFences(entry), UseFence::close);
        if (entry.isGivenOut()) {
          steps.record(Step.FREE, entry.byteSize, startNanos);
        }
      }
    }
  }

  private static void closeBuffers(Entry entry) {
    List<Replica> replicas = entry.presentReplicas();
    replicas.removeIf(replica -> !replica.buffer.isOpen());
    List<UseFence> unreached = entry.unreachedFences();
    if (!unreached.isEmpty()) {
      for (Replica replica : replicas) {
        replica.tier.access.bind(replica.buffer);
        unreached.forEach(fence -> replica.buffer.usedOn(fence.queue));
      }
    }
    Cleanup.forEach(
        replicas,
        entry.isEager()
            ? replica -> replica.buffer.closeEagerly()
            : replica -> replica.buffer.close());
  }
}
