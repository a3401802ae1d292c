package dev.cistern.spill;

import dev.cistern.pool.backing.Hole;
import dev.cistern.pool.engine.TierAccess;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/// Chooses the victims of one eviction in one tier, and makes the caller the one at work on them.
final class VictimSelector {
  /// After so many failed writes, only what needs none is tried.
  private static final int MAX_FAILED_WRITES = 8;

  /// After so many failures of any kind, as on a broken queue, nothing more is.
  private static final int MAX_FAILURES = 256;

  /// How far down the policy's order victims are sought that lie together.
  private static final int MAX_SEEDS = 128;

  /// How far down it one is sought that the disk can take, before any clean one will do.
  private static final int MAX_SKIPPED = 1024;

  private final Tier tier;
  private final Catalog catalog;
  private final EvictionPolicy policy;
  private final Set<Replica> failed = new HashSet<>();

  /// Where one victim found no room, none as large will.
  private long unwritableBytes = Long.MAX_VALUE;

  private int failedWrites;
  private int skipped;

  VictimSelector(Tier tier, EvictionPolicy policy) {
    this.tier = tier;
    this.policy = policy;
    catalog = tier.catalog;
  }

  /// Returns one victim, if there is any. Unless `unitBytes` is 0, the rest of its
  /// [TierAccess#unitOf] comes with it.
  List<Replica> next(long wantedBytes, long unitBytes) {
    long startingRank = policy.startingRank(wantedBytes);
    return take(
        () -> unitBytes == 0 ? chooseOne(startingRank) : chooseUnit(startingRank, unitBytes));
  }

  /// Returns victims that leave a hole of `holeBytes`, if any are found.
  List<Replica> nextRun(long wantedBytes, long holeBytes) {
    long startingRank = policy.startingRank(wantedBytes);
    return take(() -> chooseRun(startingRank, holeBytes));
  }

  /// Keeps a victim that could not be moved, and those like it, from being chosen again.
  void pass(Replica victim, @Nullable RuntimeException fault) {
    failed.add(victim);
    if (fault instanceof SpillException failure) {
      failedWrites += failure.reason() == SpillException.Reason.NO_ROOM ? 0 : 1;
      unwritableBytes =
          failedWrites < MAX_FAILED_WRITES ? Math.min(unwritableBytes, victim.entry.byteSize) : 0;
    }
  }

  private List<Replica> take(Supplier<List<Replica>> choice) {
    while (failed.size() < MAX_FAILURES) {
      List<EvictionOrder.Question> questions;
      synchronized (catalog) {
        questions = tier.ranking.questions();
      }
      long[] ranks = new long[questions.size()];
      for (int index = 0; index < ranks.length; index++) {
        ranks[index] = policy.rank(questions.get(index).usage());
      }
      synchronized (catalog) {
        for (int index = 0; index < ranks.length; index++) {
          tier.ranking.answer(questions.get(index), ranks[index]);
        }
        List<Replica> victims = choice.get();
        if (!victims.isEmpty() || !tier.ranking.isIncomplete()) {
          victims.forEach(victim -> catalog.begin(victim.entry, Entry.Work.MOVING));
          return victims;
        }
      }
    }
    return List.of();
  }

  private List<Replica> chooseOne(long startingRank) {
    Replica victim = search(startingRank, _ -> true);
    return victim == null ? List.of() : List.of(victim);
  }

  /// Follows the policy for as long as that is cheap, and then takes the first victim whose
  /// neighbours, however the policy ranks them, complete the hole.
  private List<Replica> chooseRun(long startingRank, long holeBytes) {
    ContiguousVictims runs = new ContiguousVictims(holeBytes);
    search(startingRank, copy -> runs.offer(copy) || runs.offered().size() == MAX_SEEDS);
    if (runs.isOver() || runs.offered().size() < MAX_SEEDS) {
      return runs.found();
    }
    for (Replica seed : List.copyOf(runs.offered())) {
      long position = TierAccess.positionOf(seed.buffer);
      long start = Math.min(position, position + seed.entry.byteSize - holeBytes);
      for (Replica near :
          tier.neighbours.within(TierAccess.blockOf(seed.buffer), start, position + holeBytes)) {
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
            copy ->
                seeds.add(copy)
                    && (seeds.size() == MAX_SEEDS || !unitOf(copy, holeBytes).isEmpty()));
    List<Replica> unit = last == null ? List.of() : unitOf(last, holeBytes);
    return unit.isEmpty() && !seeds.isEmpty() ? List.of(seeds.getFirst()) : unit;
  }

  /// Returns nothing if some of the unit cannot go, or is too large to go for its sake.
  private List<Replica> unitOf(Replica seed, long holeBytes) {
    Hole unit = TierAccess.unitOf(seed.buffer, holeBytes);
    if (unit == null) {
      return List.of(seed);
    }
    Collection<Replica> all = tier.neighbours.within(unit.block(), unit.start(), unit.end());
    long unitBytes = unit.end() - unit.start();
    return all.stream()
            .allMatch(c -> c.isEvictable() && isMovable(c) && c.entry.byteSize <= unitBytes)
        ? List.copyOf(all)
        : List.of();
  }

  /// Offers the copies that can be moved to `taker`, and returns the first that it takes.
  private @Nullable Replica search(long startingRank, Predicate<Replica> taker) {
    Predicate<Replica> isTaken = copy -> isMovable(copy) && taker.test(copy);
    for (Replica spare : tier.spares) {
      if (isTaken.test(spare)) {
        return spare;
      }
    }
    skipped = 0;
    Replica found =
        tier.ranking.search(
            startingRank, copy -> isMovable(copy) ? taker.test(copy) : ++skipped > MAX_SKIPPED);
    return skipped > MAX_SKIPPED ? tier.ranking.searchClean(isTaken) : found;
  }

  private boolean isMovable(Replica copy) {
    return !failed.contains(copy)
        && (copy.entry.byteSize < unwritableBytes || !copy.entry.isDirty());
  }
}
