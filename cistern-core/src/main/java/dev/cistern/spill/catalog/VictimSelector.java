package dev.cistern.spill.catalog;

import dev.cistern.pool.backing.Hole;
import dev.cistern.pool.engine.TierAccess;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/// Chooses the victims of one eviction in one tier, and latches their entries.
public final class VictimSelector {
  /// After this many failed writes, only victims that need no write are tried.
  private static final int MAX_FAILED_WRITES = 8;

  /// After this many failures of any kind, as on a broken queue, no more victims are tried.
  private static final int MAX_FAILURES = 256;

  /// How many replicas, in the policy's order, are considered in a search for adjacent victims.
  private static final int MAX_SEEDS = 128;

  /// How many unmovable replicas a search skips, before it ignores the policy and takes any clean
  /// replica.
  private static final int MAX_SKIPPED = 1024;

  private final Tier tier;
  private final Catalog catalog;
  private final ToLongFunction<RankRequest> ranker;
  private final Set<Replica> failed = new HashSet<>();

  /// The size of the smallest victim that could not be written. No victim that large is tried
  /// again.
  private long unwritableBytes = Long.MAX_VALUE;

  private int failedWrites;
  private int skipped;

  /// @param ranker the policy, which is called without the catalog's lock
  public VictimSelector(Catalog catalog, Tier tier, ToLongFunction<RankRequest> ranker) {
    this.catalog = catalog;
    this.tier = tier;
    this.ranker = ranker;
  }

  /// Returns one victim, if there is any. Unless `unitBytes` is 0, the other replicas in the
  /// victim's [TierAccess#unitOf] come with it.
  public List<Replica> next(long startingRank, long unitBytes) {
    return take(
        () -> unitBytes == 0 ? chooseOne(startingRank) : chooseUnit(startingRank, unitBytes));
  }

  /// Returns victims that together leave a hole of `holeBytes`, if any are found.
  public List<Replica> nextRun(long startingRank, long holeBytes) {
    return take(() -> chooseRun(startingRank, holeBytes));
  }

  /// Keeps a victim that could not be moved from being chosen again.
  public void exclude(Replica victim) {
    failed.add(victim);
  }

  /// Does the same for every replica that is as large as `victim` and would also need a write.
  ///
  /// @param isIoFailure false if the victim's write only found no room
  public void excludeUnwritable(Replica victim, boolean isIoFailure) {
    exclude(victim);
    failedWrites += isIoFailure ? 1 : 0;
    unwritableBytes =
        failedWrites < MAX_FAILED_WRITES ? Math.min(unwritableBytes, victim.entry.byteSize) : 0;
  }

  /// Ranks the stale replicas, and then has the catalog run `choice` under its lock.
  private List<Replica> take(Supplier<List<Replica>> choice) {
    while (failed.size() < MAX_FAILURES) {
      List<RankRequest> requests = catalog.rankRequests(tier);
      long[] ranks = new long[requests.size()];
      for (int index = 0; index < ranks.length; index++) {
        ranks[index] = ranker.applyAsLong(requests.get(index));
      }
      List<Replica> victims = catalog.latchVictims(tier, requests, ranks, choice);
      if (victims != null) {
        return victims;
      }
    }
    return List.of();
  }

  private List<Replica> chooseOne(long startingRank) {
    Replica victim = search(startingRank, _ -> true);
    return victim == null ? List.of() : List.of(victim);
  }

  /// Looks for a run among the policy's first [#MAX_SEEDS] choices. Failing that, takes the first
  /// of those whose neighbours complete the hole, however the policy ranks the neighbours.
  private List<Replica> chooseRun(long startingRank, long holeBytes) {
    ContiguousVictims runs = new ContiguousVictims(holeBytes);
    search(startingRank, replica -> runs.offer(replica) || runs.offered().size() == MAX_SEEDS);
    if (runs.isOver() || runs.offered().size() < MAX_SEEDS) {
      return runs.found();
    }
    for (Replica seed : List.copyOf(runs.offered())) {
      long position = TierAccess.positionOf(seed.buffer);
      long start = Math.min(position, position + seed.entry.byteSize - holeBytes);
      for (Replica near :
          tier.addressIndex.within(TierAccess.blockOf(seed.buffer), start, position + holeBytes)) {
        if (near.isEvictable() && isMovable(near) && runs.offer(near)) {
          return runs.found();
        }
      }
    }
    return List.of();
  }

  private List<Replica> chooseUnit(long startingRank, long holeBytes) {
    List<Replica> seeds = new ArrayList<>();
    Replica last =
        search(
            startingRank,
            replica ->
                seeds.add(replica)
                    && (seeds.size() == MAX_SEEDS || !unitOf(replica, holeBytes).isEmpty()));
    List<Replica> unit = last == null ? List.of() : unitOf(last, holeBytes);
    return unit.isEmpty() && !seeds.isEmpty() ? List.of(seeds.getFirst()) : unit;
  }

  /// Returns the replicas in the unit around `seed`. Returns none if one of them cannot be evicted,
  /// or is larger than the unit and so not worth evicting for it.
  private List<Replica> unitOf(Replica seed, long holeBytes) {
    Hole unit = TierAccess.unitOf(seed.buffer, holeBytes);
    if (unit == null) {
      return List.of(seed);
    }
    Collection<Replica> all = tier.addressIndex.within(unit.block(), unit.start(), unit.end());
    long unitBytes = unit.end() - unit.start();
    return all.stream()
            .allMatch(r -> r.isEvictable() && isMovable(r) && r.entry.byteSize <= unitBytes)
        ? List.copyOf(all)
        : List.of();
  }

  /// Offers the replicas that can be moved to `accepts`, and returns the first that is accepted.
  private @Nullable Replica search(long startingRank, Predicate<Replica> accepts) {
    Predicate<Replica> isAccepted = replica -> isMovable(replica) && accepts.test(replica);
    for (Replica spare : tier.spares) {
      if (isAccepted.test(spare)) {
        return spare;
      }
    }
    skipped = 0;
    Replica found =
        tier.evictionOrder.search(
            startingRank,
            replica -> isMovable(replica) ? accepts.test(replica) : ++skipped > MAX_SKIPPED);
    return skipped > MAX_SKIPPED ? tier.evictionOrder.searchClean(isAccepted) : found;
  }

  private boolean isMovable(Replica replica) {
    return !failed.contains(replica)
        && (replica.entry.byteSize < unwritableBytes || !replica.entry.isDirty());
  }
}
