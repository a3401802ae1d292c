package dev.cistern.pool.reclaim;

import dev.cistern.pool.limit.Quota;
import dev.cistern.spi.Reclaimer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/// Those who hold buffers of one pool and can be asked to close some: tiers of spill stores, and
/// users' own reclaimers. Each is registered with the quota that its buffers come from.
public final class Reclaimers {
  record Tier(Quota quota, Evictor evictor) {}

  private final List<Tier> tiers = new CopyOnWriteArrayList<>();
  private final List<UserReclaimer> users = new CopyOnWriteArrayList<>();

  Reclaimers() {}

  public void add(Quota quota, Evictor evictor) {
    tiers.add(new Tier(quota, evictor));
  }

  public synchronized void add(Quota quota, Reclaimer reclaimer) {
    remove(quota, reclaimer);
    users.add(new UserReclaimer(quota, reclaimer));
  }

  public void remove(Evictor evictor) {
    tiers.removeIf(tier -> tier.evictor.equals(evictor));
  }

  public void remove(Quota quota, Reclaimer reclaimer) {
    users.removeIf(one -> one.quota.equals(quota) && one.reclaimer.equals(reclaimer));
  }

  /// Forgets the users' reclaimers of a quota that has closed.
  public void removeWithin(Quota closed) {
    users.removeIf(one -> one.quota.isWithin(closed));
  }

  List<Tier> tiersWithin(Quota under) {
    List<Tier> within = new ArrayList<>(tiers);
    within.removeIf(tier -> !tier.quota.isWithin(under));
    return within;
  }

  /// Returns them in the order they were added.
  List<UserReclaimer> usersWithin(Quota under) {
    return users.stream().filter(one -> one.quota.isWithin(under)).toList();
  }

  long evictableBytes(Quota under) {
    long bytes = 0;
    for (Tier tier : tiers) {
      bytes += tier.quota.isWithin(under) ? tier.evictor.evictableBytes() : 0;
    }
    return bytes;
  }
}
