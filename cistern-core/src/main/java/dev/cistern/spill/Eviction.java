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

/// One thread's eviction from one tier: victims are chosen, *secured* by a copy elsewhere if they
/// need one, and then freed together. Closing the eviction unlatches every victim. Those that were
/// not freed stay where they are.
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

  /// Secures the victims that leave a hole. Returns whether such victims were found and all were
  /// secured.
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

  /// Closes the secured victims. Touches no other pool, so the caller may hold a growth lock.
  void free() {
    List<Replica> safe = List.copyOf(secured);
    freed.addAll(safe);
    secured.clear();
    securedBytes = 0;
    lifecycle.free(safe);
  }

  /// Unlatches every victim. If a victim's entry was closed meanwhile, this frees its replicas in
  /// other pools too, so the caller must hold no growth lock.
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
      recordObstacle(fault);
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
      recordObstacle(fault);
      victims.excludeUnwritable(victim, fault.reason() != SpillException.Reason.NO_ROOM);
    } catch (RuntimeException fault) {
      recordObstacle(fault);
      victims.exclude(victim);
    }
    return false;
  }

  /// Only logs a fault. The data is someone else's, and the request may already have its memory.
  private void unlatch(Replica victim) {
    try {
      lifecycle.unlatch(victim.entry);
    } catch (RuntimeException fault) {
      Faults.log("Data that was closed while it was being evicted could not be given back.", fault);
    }
  }

  private void recordObstacle(RuntimeException fault) {
    obstacle = obstacle == null ? fault : obstacle;
  }
}
