package dev.cistern.spill;

import dev.cistern.pool.reclaim.EvictionRound;
import dev.cistern.pool.reclaim.Evictor;

/// Evicts from one tier, when its pool asks or when the user does.
final class TierEvictor implements Evictor {
  final Tier tier;
  private final Catalog catalog;
  private final EvictionPolicy policy;
  private final Mover mover;

  TierEvictor(Tier tier, EvictionPolicy policy, Mover mover) {
    this.tier = tier;
    this.policy = policy;
    this.mover = mover;
    catalog = tier.catalog;
  }

  @Override
  public long evictableBytes() {
    synchronized (catalog) {
      return tier.evictableBytes();
    }
  }

  @Override
  public Outcome evictFor(EvictionRound round) throws InterruptedException {
    try (Eviction eviction = new Eviction(tier, policy, mover, round)) {
      long wantedBytes = round.wantedBytes();
      long holeBytes = round.wantedHoleBytes();
      boolean isEnough =
          holeBytes > 0 && eviction.secureHole(wantedBytes, holeBytes) && wantedBytes <= holeBytes;
      while (!isEnough && eviction.securedBytes() < wantedBytes) {
        isEnough =
            !eviction.secureNext(wantedBytes - eviction.securedBytes(), round.wantedUnitBytes());
      }
      if (eviction.obstacle() != null) {
        round.obstructedBy(eviction.obstacle());
      }
      if (eviction.securedBytes() > 0) {
        round.handOver(eviction.securedBytes(), eviction::free);
        return Outcome.EVICTED;
      }
      if (eviction.metBusyVictim()) {
        return Outcome.NOTHING;
      }
      synchronized (catalog) {
        boolean hasNewVictim = eviction.obstacle() == null && tier.hasVictim();
        return tier.inTransit > 0 || hasNewVictim ? Outcome.IN_TRANSIT : Outcome.NOTHING;
      }
    }
  }

  @Override
  public boolean awaitTransit(long maxNanos) throws InterruptedException {
    long startNanos = System.nanoTime();
    synchronized (catalog) {
      while (tier.inTransit > 0 && !tier.hasVictim()) {
        long leftNanos = maxNanos - (System.nanoTime() - startNanos);
        if (leftNanos <= 0) {
          return false;
        }
        catalog.sleep(leftNanos);
      }
      return true;
    }
  }

  /// Evicts until `wantedBytes` are freed, and returns how many were. It stops at what was there
  /// when it began, or other threads' leases could keep it going for ever.
  long spill(long wantedBytes) throws InterruptedException {
    long mostBytes = Math.min(wantedBytes, evictableBytes());
    long freedBytes = 0;
    try (Eviction eviction = new Eviction(tier, policy, mover, null)) {
      while (freedBytes < mostBytes && eviction.secureNext(wantedBytes - freedBytes, 0)) {
        freedBytes += eviction.securedBytes();
        eviction.free();
        eviction.letGo();
      }
      if (freedBytes == 0 && eviction.obstacle() != null) {
        throw eviction.obstacle();
      }
    }
    return freedBytes;
  }
}
