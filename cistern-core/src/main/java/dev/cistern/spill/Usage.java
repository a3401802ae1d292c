package dev.cistern.spill;

import dev.cistern.spill.catalog.RankRequest;

/// What an [EvictionPolicy] may know of one piece of data. Immutable.
public final class Usage {
  private final long byteSize;
  private final String owner;
  private final long lastUse;
  private final long useCount;
  private final long nextUse;
  private final boolean dirty;

  Usage(RankRequest snapshot) {
    byteSize = snapshot.replica().entry.byteSize;
    owner = snapshot.replica().entry.owner();
    lastUse = snapshot.lastUse();
    useCount = snapshot.useCount();
    nextUse = snapshot.nextUse();
    dirty = snapshot.isDirty();
  }

  /// Returns the size.
  public long byteSize() {
    return byteSize;
  }

  /// Returns the owner that its request named, or else the store's name.
  public String owner() {
    return owner;
  }

  /// Returns when it was last released, made or prefetched, as a count of such events in its store.
  public long lastUse() {
    return lastUse;
  }

  /// Returns how many leases on it have been closed.
  public long useCount() {
    return useCount;
  }

  /// Returns the last [Spillable#hintNextUse], or `Long.MAX_VALUE` if it has been leased since.
  public long nextUse() {
    return nextUse;
  }

  /// Tells whether evicting it would take a write.
  public boolean isDirty() {
    return dirty;
  }
}
