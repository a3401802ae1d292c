package dev.cistern.spill;

import dev.cistern.Allocator;
import dev.cistern.pool.MemoryPool;
import dev.cistern.pool.engine.TierAccess;
import dev.cistern.spi.DeviceQueue;
import java.util.LinkedHashSet;
import java.util.SequencedSet;
import org.jspecify.annotations.Nullable;

/// One allocator of a store, and the counts of the copies in it. Guarded by the [Catalog].
final class Tier {
  final Catalog catalog;
  final int index;
  final Allocator allocator;
  final TierAccess port;
  final boolean isHostAccessible;
  final boolean isAlwaysMapped;

  /// The queue of an allocator that is a view. Leases here are on it unless they name another.
  final @Nullable DeviceQueue queue;

  final EvictionOrder ranking = new EvictionOrder();
  final AddressIndex neighbours = new AddressIndex(this);
  final SequencedSet<Replica> spares = new LinkedHashSet<>();

  long residentBytes;
  long pinnedBytes;
  int inTransit;
  private int idle;

  Tier(Catalog catalog, int index, Allocator allocator) {
    this.catalog = catalog;
    this.index = index;
    this.allocator = allocator;
    port = portOf(allocator);
    isHostAccessible = port.resource().isHostAccessible();
    isAlwaysMapped = isHostAccessible && port.resource().hasAddresses();
    queue = port.queue();
  }

  static TierAccess portOf(Allocator allocator) {
    return allocator instanceof MemoryPool pool
        ? TierAccess.ofPool(pool.asResource())
        : TierAccess.of(allocator);
  }

  long evictableBytes() {
    return residentBytes - pinnedBytes;
  }

  boolean hasVictim() {
    return idle > 0 || !spares.isEmpty();
  }

  /// Gives a copy its status, and has it ranked again if it is idle.
  void set(Replica copy, Replica.Status status) {
    if (status != copy.status) {
      count(copy, -1);
      copy.status = status;
      count(copy, 1);
    }
    neighbours.update(copy);
    if (status == Replica.Status.IDLE) {
      ranking.markStale(copy);
    } else if (status == Replica.Status.ABSENT) {
      ranking.forget(copy);
    }
  }

  private void count(Replica copy, int sign) {
    long bytes = sign * copy.entry.byteSize;
    switch (copy.status) {
      case ABSENT -> residentBytes -= bytes;
      case PINNED -> {
        pinnedBytes += bytes;
        if (copy.overtaking != null) {
          copy.overtaking.end();
        }
        copy.overtaking = sign > 0 ? port.overtake(bytes) : null;
      }
      case IN_TRANSIT -> inTransit += sign;
      case IDLE -> idle += sign;
      case SPARE -> {
        boolean _ = sign > 0 ? spares.add(copy) : spares.remove(copy);
      }
    }
  }

  @Override
  public String toString() {
    return allocator.toString();
  }
}
