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

/// A tier's replicas by where they lie. Guarded by the [Catalog].
///
/// It is made when it is first asked, so a store whose victims always make the room never pays for
/// it. A replica enters when it is first evictable, since only then is its buffer sure to be open.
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

  /// Follows a change of status.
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
      // Its buffer is closed, and another replica may have taken its place already.
      byBlock.computeIfPresent(
          block,
          (_, replicas) -> {
            replicas.remove(TierAccess.positionOf(replica.buffer), replica);
            return replicas.isEmpty() ? null : replicas;
          });
      replica.block = null;
    }
  }

  /// Returns the replicas that reach into `[start, end)` of a block, in order. It is a view.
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
