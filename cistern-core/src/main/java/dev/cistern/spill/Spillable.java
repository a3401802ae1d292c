package dev.cistern.spill;

import dev.cistern.Allocator;
import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import dev.cistern.spi.DeviceQueue;
import dev.cistern.spill.catalog.Entry;
import java.util.Objects;
import java.util.Optional;

/// Data that its store may move whenever it is not leased. Thread-safe.
///
/// Any number of read leases may be open at once, or one write lease. Taking a lease brings the
/// data to the first tier, or to the one that is named, and may evict other data to do so. Each
/// method that takes one throws:
///
/// - `IllegalStateException` if it conflicts with an open lease, or if this or its store is closed;
/// - `MemoryExhaustedException` if no room can be made, or the room is kept for a waiter;
/// - [SpillException] if the data cannot be read back, or is damaged;
/// - `CancellationException` if the thread is interrupted while data moves. It stays interrupted.
public final class Spillable implements AutoCloseable {
  final SpillStore store;
  final Entry entry;

  private final CloseOnce closing = new CloseOnce();

  Spillable(SpillStore store, Entry entry) {
    this.store = store;
    this.entry = entry;
  }

  /// Returns the size.
  public long byteSize() {
    return entry.byteSize;
  }

  /// Tells whether neither this nor its store has been closed, and the store not cleared.
  public boolean isOpen() {
    return store.catalog.isOpen(entry);
  }

  /// Leases the data for reading. The lease's segment and buffer are read-only.
  public Lease read() {
    return store.lease(entry, store.first, false, null);
  }

  /// Leases the data for reading, in one of the allocators that the store was built with.
  ///
  /// @throws IllegalArgumentException if `tier` is not one of them
  public Lease read(Allocator tier) {
    return store.lease(entry, store.tierOf(tier), false, null);
  }

  /// Leases the data for reading by work on a queue. See [Access#on].
  public Lease read(DeviceQueue queue) {
    return store.lease(entry, store.first, false, Objects.requireNonNull(queue));
  }

  /// Leases the data for reading, in a tier and by work on a queue.
  public Lease read(Allocator tier, DeviceQueue queue) {
    return store.lease(entry, store.tierOf(tier), false, Objects.requireNonNull(queue));
  }

  /// Leases the data for reading and writing. Its copies elsewhere are dropped.
  public Lease write() {
    return store.lease(entry, store.first, true, null);
  }

  /// Leases the data for writing, in one of the allocators that the store was built with.
  ///
  /// @throws IllegalArgumentException if `tier` is not one of them
  public Lease write(Allocator tier) {
    return store.lease(entry, store.tierOf(tier), true, null);
  }

  /// Leases the data for writing by work on a queue. See [Access#on].
  public Lease write(DeviceQueue queue) {
    return store.lease(entry, store.first, true, Objects.requireNonNull(queue));
  }

  /// Leases the data for writing, in a tier and by work on a queue.
  public Lease write(Allocator tier, DeviceQueue queue) {
    return store.lease(entry, store.tierOf(tier), true, Objects.requireNonNull(queue));
  }

  /// Starts to bring the data to the first tier, evicting for it as a lease would, and returns at
  /// once. A failure is not reported: the next lease tries again.
  ///
  /// @throws IllegalStateException if this is closed
  public void prefetch() {
    store.prefetcher.request(entry);
  }

  /// Says when the data will next be leased, on any scale of the caller's that grows with time, for
  /// [EvictionPolicy#hinted()]. The next lease uses the hint up, so give it during a lease or
  /// after.
  ///
  /// @throws IllegalStateException if this is closed
  public void hintNextUse(long time) {
    store.catalog.hintNextUse(entry, time);
  }

  /// Returns the fastest tier that has the data now, or nothing if it is only on disk.
  ///
  /// @throws IllegalStateException if this is closed
  public Optional<Allocator> tier() {
    return Optional.ofNullable(store.catalog.fastestTierOf(entry)).map(tier -> tier.allocator);
  }

  /// Closes this, and returns its data as an ordinary buffer of the first tier, which the caller
  /// now owns. Data that is there already is not copied. It throws as [#write()] does, and then
  /// stays open. One [#close()] may follow, as at the end of a `try`, and does nothing.
  public MemoryBuffer detach() {
    return store.detach(entry);
  }

  /// Closes this, and has its pools give as much memory back to their resources at once. See
  /// [MemoryBuffer#closeEagerly()].
  ///
  /// @throws IllegalStateException if this was closed before
  public void closeEagerly() {
    close(true);
  }

  /// Frees the data, wherever it is. Open leases stay valid, and it is then freed with the last.
  /// This never waits for a move, and does nothing if the store has been closed or cleared. If it
  /// throws an `Error`, as when the Java heap or the stack is full, it may be called again.
  ///
  /// @throws IllegalStateException if this was closed before
  @Override
  public void close() {
    close(false);
  }

  @Override
  public String toString() {
    return entry.toString();
  }

  /// Only a second close by the user throws. The store or a detach may already have closed the
  /// entry.
  private void close(boolean isEager) {
    closing.run(
        entry,
        () -> {
          entry.setEager(isEager);
          store.lifecycle.close(entry);
        });
  }
}
