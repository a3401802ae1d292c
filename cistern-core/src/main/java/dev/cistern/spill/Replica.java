package dev.cistern.spill;

import dev.cistern.MemoryBuffer;
import dev.cistern.pool.buffer.PinnedLease;
import dev.cistern.pool.engine.TierAccess;
import dev.cistern.pool.limit.BargingTicket;
import dev.cistern.spi.Block;
import dev.cistern.spi.DeviceQueue;
import java.util.List;
import org.jspecify.annotations.Nullable;

/// An entry's buffer in one tier. Guarded by the [Catalog].
///
/// Once it is filled, its buffer is bound to no queue: the entry's marks stand for all device work.
final class Replica implements PinnedLease.PinHolder {
  /// Whether its room can be had, as [Catalog#refresh] last found.
  enum Status {
    /// Not, or no longer, in its tier's counts.
    ABSENT,
    /// Leased, about to be, or empty.
    PINNED,
    /// Its entry is being moved.
    IN_TRANSIT,
    /// Evictable, and first to go, since a faster tier has the same bytes.
    SPARE,
    /// Evictable, in the order that the policy gives.
    IDLE
  }

  final Entry entry;
  final Tier tier;
  final MemoryBuffer buffer;

  Status status = Status.ABSENT;

  /// False until the entry's bytes have been put in it.
  boolean isFilled;

  int leases;

  /// Set while it is pinned, if that began ahead of a waiter.
  @Nullable BargingTicket overtaking;

  /// Set while it is among the tier's [AddressIndex].
  @Nullable Block block;

  // These belong to the tier's EvictionOrder.
  EvictionOrder.Place place = EvictionOrder.NOWHERE;
  boolean isStale;
  int changes;

  Replica(Entry entry, Tier tier, MemoryBuffer buffer) {
    this.entry = entry;
    this.tier = tier;
    this.buffer = buffer;
  }

  boolean isEvictable() {
    return status == Status.IDLE || status == Status.SPARE;
  }

  /// Tells whether one more lease on it would keep no waiter out for longer than older ones may.
  boolean isHeldFromBefore() {
    return status == Status.PINNED && overtaking == null;
  }

  boolean startsAt(long address) {
    return TierAccess.startsAt(buffer, address);
  }

  @Override
  public void takeBack(boolean wasWritable, List<DeviceQueue> queues) {
    tier.catalog.release(this, wasWritable, queues);
  }
}
