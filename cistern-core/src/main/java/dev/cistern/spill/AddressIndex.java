package dev.cistern.spill;

import dev.cistern.pool.engine.TierAccess;
import dev.cistern.spi.Block;
import java.util.Collection;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;

/// A tier's copies by where they lie. Guarded by the [Catalog].
///
/// It is made when it is first asked, so a store whose victims always make the room never pays for
/// it. A copy enters when it is first evictable, since only then is its buffer sure to be open.
final class AddressIndex {
  private final Tier tier;
  private final IdentityHashMap<Block, NavigableMap<Long, Replica>> byBlock =
      new IdentityHashMap<>();
  private boolean isKept;

  AddressIndex(Tier tier) {
    this.tier = tier;
  }

  /// Follows a change of status.
  void update(Replica copy) {
    Block block = copy.block;
    if (block == null) {
      if (isKept && copy.isEvictable()) {
        copy.block = TierAccess.blockOf(copy.buffer);
        byBlock
            .computeIfAbsent(copy.block, _ -> new TreeMap<>())
            .put(TierAccess.positionOf(copy.buffer), copy);
      }
    } else if (copy.status == Replica.Status.ABSENT) {
      // Its buffer is closed, and another copy may have taken its place already.
      byBlock.computeIfPresent(
          block,
          (_, copies) -> {
            copies.remove(TierAccess.positionOf(copy.buffer), copy);
            return copies.isEmpty() ? null : copies;
          });
      copy.block = null;
    }
  }

  /// Returns the copies that reach into `[start, end)` of a block, in order. It is a view.
  Collection<Replica> within(Block block, long start, long end) {
    if (!isKept) {
      isKept = true;
      tier.catalog.entries.stream()
          .map(entry -> entry.copies[tier.index])
          .filter(Objects::nonNull)
          .forEach(this::update);
    }
    NavigableMap<Long, Replica> copies = byBlock.get(block);
    if (copies == null) {
      return List.of();
    }
    Map.Entry<Long, Replica> before = copies.lowerEntry(start);
    boolean reachesIn =
        before != null && before.getKey() + before.getValue().entry.byteSize > start;
    return copies.subMap(before != null && reachesIn ? before.getKey() : start, end).values();
  }
}
