package dev.cistern.spill;

import dev.cistern.Lease;
import dev.cistern.internal.Cleanup;
import dev.cistern.pool.buffer.PinnedLease;
import java.util.List;

/// The leases that one call of [SpillStore#leaseAll] took. They belong to the calling thread.
public final class Leases implements AutoCloseable {
  private final List<PinnedLease> leases;
  private final Thread owner = Thread.currentThread();
  private boolean closed;

  Leases(List<PinnedLease> leases) {
    this.leases = leases;
  }

  /// Returns the lease for the access at `index`. It may be closed ahead of the others.
  ///
  /// @throws IndexOutOfBoundsException if there was no such access
  public Lease get(int index) {
    return leases.get(index);
  }

  /// Returns the number of leases.
  public int size() {
    return leases.size();
  }

  /// Closes the leases that are still open.
  ///
  /// @throws IllegalStateException if this was closed before, or if a lease cannot be closed yet
  /// @throws WrongThreadException on any thread but the one that took the leases
  @Override
  public void close() {
    if (!owner.equals(Thread.currentThread())) {
      throw new WrongThreadException("These leases belong to the thread that took them.");
    }
    if (closed) {
      throw new IllegalStateException("These leases are already closed.");
    }
    try {
      Cleanup.forEach(leases.stream().filter(PinnedLease::isOpen).toList(), Lease::close);
    } finally {
      closed = leases.stream().noneMatch(PinnedLease::isOpen);
    }
  }
}
