package dev.cistern.spill;

import dev.cistern.internal.Cleanup;
import dev.cistern.internal.Faults;
import dev.cistern.pool.reclaim.EvictionRound;
import dev.cistern.spill.SpillStats.Step;
import dev.cistern.spill.catalog.Replica;
import dev.cistern.spill.catalog.VictimSelector;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/// One thread's eviction from one tier: victims are chosen and made safe, and then freed together.
/// Closing it lets go of them all. Any that were not freed stay where they are.
final class Eviction implements AutoCloseable {
  private final VictimSelector victims;
  private final EvictionPolicy policy;
  private final EntryLifecycle lifecycle;
  private final Mover mover;
  private final StepCounters steps;
  private final @Nullable EvictionRound round;

  private final Deque<Replica> chosen = new ArrayDeque<>();
  private final List<Replica> secured = new ArrayList<>();
  private final List<Replica> freed = new ArrayList<>();
  private long securedBytes;
  private boolean metBusyVictim;
  private @Nullable RuntimeException obstacle;

  /// @param round null if the user asked for this eviction, and no pool did
  Eviction(
      VictimSelector victims,
      EvictionPolicy policy,
      EntryLifecycle lifecycle,
      Mover mover,
      StepCounters steps,
      @Nullable EvictionRound round) {
    this.victims = victims;
    this.policy = policy;
    this.lifecycle = lifecycle;
    this.mover = mover;
    this.steps = steps;
    this.round = round;
  }

  long securedBytes() {
    return securedBytes;
  }

  /// Returns the first fault that kept a victim from being moved.
  @Nullable RuntimeException obstacle() {
    return obstacle;
  }

  /// Tells whether a victim was left alone because device work on it was not done.
  boolean metBusyVictim() {
    return metBusyVictim;
  }

  /// Secures the victims that leave a hole. Returns whether there were such, and all are safe.
  boolean secureHole(long wantedBytes, long holeBytes) throws InterruptedException {
    return choose(() -> victims.nextRun(policy.startingRank(wantedBytes), holeBytes))
        && secureChosen();
  }

  /// Secures the victims of [VictimSelector#next], if it can. Returns false if there is none left
  /// to try.
  boolean secureNext(long wantedBytes, long unitBytes) throws InterruptedException {
    if (!choose(() -> victims.next(policy.startingRank(wantedBytes), unitBytes))) {
      return false;
    }
    secureChosen();
    return true;
  }

  /// Closes the victims that are safe, and touches no other pool.
  void free() {
    List<Replica> safe = List.copyOf(secured);
    freed.addAll(safe);
    secured.clear();
    securedBytes = 0;
    lifecycle.free(safe);
  }

  /// Unlatches every victim. For one that was closed meanwhile, that frees its copies in other
  /// pools, so no growth lock may be held.
  void unlatchAll() {
    freed.addAll(chosen);
    freed.addAll(secured);
    chosen.clear();
    secured.clear();
    try {
      Cleanup.forEach(freed, this::unlatch);
    } finally {
      freed.clear();
    }
  }

  @Override
  public void close() {
    unlatchAll();
  }

  private boolean choose(Supplier<List<Replica>> choice) {
    try {
      chosen.addAll(choice.get());
    } catch (RuntimeException fault) {
      note(fault);
    }
    return !chosen.isEmpty();
  }

  private boolean secureChosen() throws InterruptedException {
    boolean all = true;
    while (!chosen.isEmpty()) {
      Replica victim = chosen.getFirst();
      long startNanos = System.nanoTime();
      if (secure(victim)) {
        secured.add(chosen.removeFirst());
        securedBytes += victim.entry.byteSize;
        steps.record(Step.EVICT, victim.entry.byteSize, startNanos);
      } else {
        all = false;
        unlatch(chosen.removeFirst());
      }
    }
    return all;
  }

  private boolean secure(Replica victim) throws InterruptedException {
    try {
      if (mover.secure(victim, round)) {
        return true;
      }
      metBusyVictim = true;
      victims.exclude(victim);
    } catch (SpillException fault) {
      note(fault);
      victims.excludeUnwritable(victim, fault.reason() != SpillException.Reason.NO_ROOM);
    } catch (RuntimeException fault) {
      note(fault);
      victims.exclude(victim);
    }
    return false;
  }

  /// A fault in freeing someone else's data must not fail a request that may have its memory by
  /// now.
  private void unlatch(Replica victim) {
    try {
      lifecycle.unlatch(victim.entry);
    } catch (RuntimeException fault) {
      Faults.log("Data that was closed while it was being evicted could not be given back.", fault);
    }
  }

  private void note(RuntimeException fault) {
    obstacle = obstacle == null ? fault : obstacle;
  }
}
