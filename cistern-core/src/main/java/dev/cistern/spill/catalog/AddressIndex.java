package dev.cistern.spill.catalog;

import dev.cistern.pool.engine.TierAccess;
import dev.cistern.spi.Block;
import java.util.Collection;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;

/// A tier's replicas, sorted by address. Guarded by the [Catalog].
///
/// The index is built at the first query, so a store that never needs adjacent victims never pays
/// for it. A replica is added when it first becomes evictable, since only then is its buffer sure
/// to be open.
final class AddressIndex {
  private final int tierIndex;
  private final Collection<Entry> entries;
  private final IdentityHashMap<Block, NavigableMap<Long, Replica>> byBlock =
      new IdentityHashMap<>();
  private boolean isBuilt;

  AddressIndex(int tierIndex, Collection<Entry> entries) {
    this.tierIndex = tierIndex;
    this.entries = entries;
  }

  /// Updates the index after a change of a replica's status.
  void update(Replica replica) {
    Block block = replica.block;
    if (block == null) {
      if (isBuilt && replica.isEvictable()) {
        replica.block = TierAccess.blockOf(replica.buffer);
        byBlock
            .computeIfAbsent(replica.block, _ -> new TreeMap<>())
            .put(TierAccess.positionOf(replica.buffer), replica);
      }
    } else if (replica.status == Replica.Status.ABSENT) {
      // The buffer is closed, so another replica may be at this position already.
      byBlock.computeIfPresent(
          block,
          (_, replicas) -> {
            replicas.remove(TierAccess.positionOf(replica.buffer), replica);
            return replicas.isEmpty() ? null : replicas;
          });
      replica.block = null;
    }
  }

  /// Returns the replicas that overlap `[start, end)` of a block, in order, as a view of the index.
  Collection<Replica> within(Block block, long start, long end) {
    if (!isBuilt) {
      isBuilt = true;
      entries.stream()
          .map(entry -> entry.replicas[tierIndex])
          .filter(Objects::nonNull)
          .forEach(this::update);
    }
    NavigableMap<Long, Replica> replicas = byBlock.get(block);
    if (replicas == null) {
      return List.of();
    }
    Map.Entry<Long, Replica> before = replicas.lowerEntry(start);
    boolean reachesIn =
        before != null && before.getKey() + before.getValue().entry.byteSize > start;
    return replicas.subMap(before != null && reachesIn ? before.getKey() : start, end).values();
  }
}
