package dev.cistern.spark;

import dev.cistern.host.Host;
import dev.cistern.pool.Budget;
import dev.cistern.pool.MemoryPool;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.memory.MemoryManager;

/// An executor's host pool, and how its tasks share it.
///
/// Spark charges only tasks, so each pays for its own buffers. What the pool keeps for reuse has no
/// task to pay for it, and is kept small.
final class HostPool {
  /// With a smaller cache, the pool would be trimmed after every few buffers that a store evicts
  /// and loads.
  static final long UNCHARGED_CACHE_BYTES = 8L << 20;

  final MemoryPool pool;
  final MemoryManager spark;
  final AtomicLong chargedBytes = new AtomicLong();
  final Set<OffHeapShare> shares = ConcurrentHashMap.newKeySet();
  final Map<String, TaskBlocks.Taken> blocksByTask = new ConcurrentHashMap<>();
  final LeakedBlockReaper reaper = new LeakedBlockReaper();

  private final long limitBytes;

  /// Has no limit. It is here because it gives the pool's held bytes in one cheap read.
  private final Budget held = Budget.of("executor", Long.MAX_VALUE);

  /// What was held beyond the charges even after a trim: the rest of partly used pages.
  private volatile long paddingBytes;

  HostPool(long limitBytes, MemoryManager spark) {
    this.limitBytes = limitBytes;
    this.spark = spark;
    pool =
        MemoryPool.builder(Host.memory()).name("executor").limit(limitBytes).budget(held).build();
  }

  /// If there is no room for `wantedBytes`, makes the tasks that have more than `asker` give some
  /// back. Spark never asks another task to spill, so `asker` would wait until one of them next
  /// allocates.
  void rebalance(OffHeapShare asker, long wantedBytes) {
    long missingBytes = wantedBytes - roomBytes();
    if (missingBytes > 0) {
      for (OffHeapShare other : largestBesides(asker)) {
        long fairBytes = Math.min(missingBytes, (other.getUsed() - asker.getUsed()) / 2);
        missingBytes -= fairBytes > 0 ? other.budget.giveBack(fairBytes) : 0;
      }
    }
  }

  /// The last resort of a task that has evicted all it can. Returns the bytes freed.
  long reclaimFor(OffHeapShare asker, long wantedBytes) {
    long ampleBytes = wantedBytes + OffHeapShare.CHUNK_BYTES;
    if (ampleBytes <= limitBytes - held.usedBytes()) {
      return 0;
    }
    for (OffHeapShare other : largestBesides(asker)) {
      long usedBytes = other.budget.usedBytes();
      // The other task first gives back its unused grant, which frees no memory in this pool.
      other.budget.giveBack(Math.max(0, other.getUsed() - usedBytes) + ampleBytes);
      long freedBytes = usedBytes - other.budget.usedBytes();
      if (freedBytes > 0) {
        return freedBytes;
      }
    }
    return reaper.reclaim();
  }

  /// Returns who holds the pool now, for the refusal of a request that it has no room for.
  HostShortage shortageFor(long wantedBytes) {
    Map<String, Long> holders = new HashMap<>();
    blocksByTask.forEach((task, blocks) -> holders.put(task, blocks.byteSize()));
    holders.put("leaked by ended tasks", reaper.byteSize());
    return new HostShortage(wantedBytes, pool.stats(), holders);
  }

  /// Trims the pool if it holds much more than Spark has been told of.
  void shrinkToCharges() {
    long excessBytes = excessBytes();
    if (excessBytes > paddingBytes + Math.min(UNCHARGED_CACHE_BYTES, chargedBytes.get())) {
      trim();
    } else if (excessBytes < paddingBytes) {
      paddingBytes = excessBytes;
    }
  }

  /// Call this after much has been freed: pages that were partly used may now be empty.
  void resetPaddingAndShrink() {
    paddingBytes = 0;
    shrinkToCharges();
  }

  private void trim() {
    try {
      pool.trim();
    } catch (IllegalStateException _) {
      // The executor has shut down, and a closed pool keeps nothing.
    }
    paddingBytes = excessBytes();
  }

  private long excessBytes() {
    return Math.max(0, held.usedBytes() - chargedBytes.get());
  }

  /// Spark drops cached blocks for a task, down to the part that is set aside for them.
  private long roomBytes() {
    long storageBytes = Math.min(spark.offHeapStorageMemoryUsed(), spark.offHeapStorageMemory());
    return Math.min(
        spark.maxOffHeapStorageMemory() - storageBytes, limitBytes - chargedBytes.get());
  }

  /// Reads each share's size only once, since sizes that changed during the sort would break it.
  private List<OffHeapShare> largestBesides(OffHeapShare asker) {
    return shares.stream()
        .filter(share -> !share.equals(asker))
        .map(share -> Map.entry(share, share.getUsed()))
        .sorted(Map.Entry.comparingByValue(Comparator.reverseOrder()))
        .map(Map.Entry::getKey)
        .toList();
  }
}
