package dev.cistern.pool.reclaim;

import dev.cistern.pool.engine.Pool;
import dev.cistern.pool.limit.Constraint;
import dev.cistern.pool.limit.Quota;
import dev.cistern.spi.Reclaimer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.Lock;
import org.jspecify.annotations.Nullable;

/// Those who hold buffers of one pool and can be asked to close some: tiers of spill stores, and
/// users' own reclaimers. Each is enrolled with the quota that its buffers come from.
public final class Reclaimers {
  /// @param evictableBytes as it was when the list was made, so that sorting sees one value
  record Tier(Pool pool, Evictor evictor, long evictableBytes) {}

  /// @param callers the threads that are inside the reclaimer now
  record Own(Quota quota, Reclaimer reclaimer, Set<Thread> callers) {}

  private final Pool pool;
  private final Lock growth;
  private final Map<Evictor, Quota> tiers = new ConcurrentHashMap<>();
  private final List<Own> own = new CopyOnWriteArrayList<>();

  public Reclaimers(Pool pool, Lock growth) {
    this.pool = pool;
    this.growth = growth;
  }

  /// Returns the tiers that could ease a shortage, the one with most to give first. Stores that
  /// compete for a pool then tend to equal shares.
  static List<Tier> tiersFor(Constraint full, @Nullable Pool asker) {
    List<Tier> found = new ArrayList<>();
    for (Pool pool : Occupancy.poolsUnder(full, asker)) {
      Quota under = Occupancy.quotaUnder(full, pool);
      pool.reclaimers.tiers.forEach(
          (evictor, quota) -> {
            if (quota.isWithin(under)) {
              found.add(new Tier(pool, evictor, evictor.evictableBytes()));
            }
          });
    }
    found.sort((a, b) -> Long.compare(b.evictableBytes(), a.evictableBytes()));
    return found;
  }

  /// Returns the users' reclaimers that could ease a shortage, each pool's in the order they came.
  static List<Own> ownFor(Constraint full, @Nullable Pool asker) {
    List<Own> found = new ArrayList<>();
    for (Pool pool : Occupancy.poolsUnder(full, asker)) {
      Quota under = Occupancy.quotaUnder(full, pool);
      pool.reclaimers.own.stream().filter(one -> one.quota().isWithin(under)).forEach(found::add);
    }
    return found;
  }

  public static boolean anyFor(Constraint full, Pool asker) {
    return !tiersFor(full, asker).isEmpty() || !ownFor(full, asker).isEmpty();
  }

  public void add(Quota quota, Evictor evictor) {
    tiers.put(evictor, quota);
  }

  public void remove(Evictor evictor) {
    tiers.remove(evictor);
  }

  public synchronized void add(Quota quota, Reclaimer reclaimer) {
    remove(quota, reclaimer);
    own.add(new Own(quota, reclaimer, ConcurrentHashMap.newKeySet()));
  }

  public void remove(Quota quota, Reclaimer reclaimer) {
    own.removeIf(one -> one.quota().equals(quota) && one.reclaimer().equals(reclaimer));
  }

  /// Forgets the users' reclaimers of a quota that has closed.
  public void removeWithin(Quota closed) {
    own.removeIf(one -> one.quota().isWithin(closed));
  }

  /// Returns what is live within a quota and cannot be evicted. The lock keeps a buffer from being
  /// seen as live before it is seen as evictable.
  long immovableBytes(Quota under) {
    growth.lock();
    try {
      long evictableBefore = evictableBytes(under);
      return pool.live(under).bytes() - Math.max(evictableBefore, evictableBytes(under));
    } finally {
      growth.unlock();
    }
  }

  private long evictableBytes(Quota under) {
    long bytes = 0;
    for (Map.Entry<Evictor, Quota> tier : tiers.entrySet()) {
      bytes += tier.getValue().isWithin(under) ? tier.getKey().evictableBytes() : 0;
    }
    return bytes;
  }
}
