package dev.cistern.spill;

import dev.cistern.pool.engine.Hole;
import dev.cistern.pool.engine.Port;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/// Chooses the victims of one eviction in one tier, and makes the caller the one at work on them.
final class Victims {
  /// After so many failed writes, only what needs none is tried.
  private static final int MOST_FAILED_WRITES = 8;

  /// After so many failures of any kind, as on a broken queue, nothing more is.
  private static final int MOST_FAILURES = 256;

  /// How far down the policy's order victims are sought that lie together.
  private static final int MOST_SEEDS = 128;

  /// How far down it one is sought that the disk can take, before any clean one will do.
  private static final int MOST_SKIPPED = 1024;

  private final Tier tier;
  private final Catalog catalog;
  private final EvictionPolicy policy;
  private final Set<Copy> failed = new HashSet<>();

  /// Where one victim found no room, none as large will.
  private long unwritableBytes = Long.MAX_VALUE;

  private int failedWrites;
  private int skipped;

  Victims(Tier tier, EvictionPolicy policy) {
    this.tier = tier;
    this.policy = policy;
    catalog = tier.catalog;
  }

  /// Returns one victim, if there is any. Unless `unitBytes` is 0, the rest of its [Port#unitOf]
  /// comes with it.
  List<Copy> next(long wantedBytes, long unitBytes) {
    long startingRank = policy.startingRank(wantedBytes);
    return take(
        () -> unitBytes == 0 ? chooseOne(startingRank) : chooseUnit(startingRank, unitBytes));
  }

  /// Returns victims that leave a hole of `holeBytes`, if any are found.
  List<Copy> nextRun(long wantedBytes, long holeBytes) {
    long startingRank = policy.startingRank(wantedBytes);
    return take(() -> chooseRun(startingRank, holeBytes));
  }

  /// Keeps a victim that could not be moved, and those like it, from being chosen again.
  void pass(Copy victim, @Nullable RuntimeException fault) {
    failed.add(victim);
    if (fault instanceof SpillException failure) {
      failedWrites += failure.reason() == SpillException.Reason.NO_ROOM ? 0 : 1;
      unwritableBytes =
          failedWrites < MOST_FAILED_WRITES ? Math.min(unwritableBytes, victim.entry.byteSize) : 0;
    }
  }

  private List<Copy> take(Supplier<List<Copy>> choice) {
    while (failed.size() < MOST_FAILURES) {
      List<Ranking.Question> questions;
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
        List<Copy> victims = choice.get();
        if (!victims.isEmpty() || !tier.ranking.isIncomplete()) {
          victims.forEach(victim -> catalog.begin(victim.entry, Entry.Work.MOVING));
          return victims;
        }
      }
    }
    return List.of();
  }

  private List<Copy> chooseOne(long startingRank) {
    Copy victim = search(startingRank, _ -> true);
    return victim == null ? List.of() : List.of(victim);
  }

  /// Follows the policy for as long as that is cheap, and then takes the first victim whose
  /// neighbours, however the policy ranks them, complete the hole.
  private List<Copy> chooseRun(long startingRank, long holeBytes) {
    Runs runs = new Runs(holeBytes);
    search(startingRank, copy -> runs.offer(copy) || runs.offered().size() == MOST_SEEDS);
    if (runs.isOver() || runs.offered().size() < MOST_SEEDS) {
      return runs.found();
    }
    for (Copy seed : List.copyOf(runs.offered())) {
      long position = Port.positionOf(seed.buffer);
      long start = Math.min(position, position + seed.entry.byteSize - holeBytes);
      for (Copy near :
          tier.neighbours.within(Port.blockOf(seed.buffer), start, position + holeBytes)) {
        if (near.isEvictable() && isMovable(near) && runs.offer(near)) {
          return runs.found();
        }
      }
    }
    return List.of();
  }

  private List<Copy> chooseUnit(long startingRank, long holeBytes) {
    List<Copy> seeds = new ArrayList<>();
    Copy last =
        search(
            startingRank,
            copy ->
                seeds.add(copy)
                    && (seeds.size() == MOST_SEEDS || !unitOf(copy, holeBytes).isEmpty()));
    List<Copy> unit = last == null ? List.of() : unitOf(last, holeBytes);
    return unit.isEmpty() && !seeds.isEmpty() ? List.of(seeds.getFirst()) : unit;
  }

  /// Returns nothing if some of the unit cannot go, or is too large to go for its sake.
  private List<Copy> unitOf(Copy seed, long holeBytes) {
    Hole unit = Port.unitOf(seed.buffer, holeBytes);
    if (unit == null) {
      return List.of(seed);
    }
    Collection<Copy> all = tier.neighbours.within(unit.block(), unit.start(), unit.end());
    long unitBytes = unit.end() - unit.start();
    return all.stream()
            .allMatch(c -> c.isEvictable() && isMovable(c) && c.entry.byteSize <= unitBytes)
        ? List.copyOf(all)
        : List.of();
  }

  /// Offers the copies that can be moved to `taker`, and returns the first that it takes.
  private @Nullable Copy search(long startingRank, Predicate<Copy> taker) {
    Predicate<Copy> isTaken = copy -> isMovable(copy) && taker.test(copy);
    for (Copy spare : tier.spares) {
      if (isTaken.test(spare)) {
        return spare;
      }
    }
    skipped = 0;
    Copy found =
        tier.ranking.search(
            startingRank, copy -> isMovable(copy) ? taker.test(copy) : ++skipped > MOST_SKIPPED);
    return skipped > MOST_SKIPPED ? tier.ranking.searchClean(isTaken) : found;
  }

  private boolean isMovable(Copy copy) {
    return !failed.contains(copy)
        && (copy.entry.byteSize < unwritableBytes || !copy.entry.isDirty());
  }
}
