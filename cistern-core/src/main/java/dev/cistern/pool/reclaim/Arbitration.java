package dev.cistern.pool.reclaim;

import dev.cistern.pool.backing.BackendCall;
import dev.cistern.pool.limit.Deadline;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/// One request before the [Arbitrator]: what is wanted, what may be done for it, and until when.
public final class Arbitration {
  public final WaitPolicy policy;
  public final Deadline deadline;

  final Demand demand;
  final Requester requester;

  /// The round whose victim this request finds room for, if any.
  final @Nullable EvictionRound forVictimOf;

  /// The compound request of which this is a part, if any.
  private final @Nullable Arbitration outer;

  /// Whether the demand was met in a hand-over.
  boolean isServed;

  private boolean hasWaited;

  private Arbitration(
      Demand demand,
      WaitPolicy policy,
      Deadline deadline,
      @Nullable Arbitration outer,
      @Nullable EvictionRound forVictimOf) {
    this.demand = demand;
    this.policy = policy;
    this.deadline = deadline;
    this.outer = outer;
    this.forVictimOf = forVictimOf;
    requester = demand.requester();
  }

  public static Arbitration of(Demand demand, WaitPolicy policy, Deadline deadline) {
    return new Arbitration(demand, policy, deadline, null, null);
  }

  public static Arbitration timed(Demand demand, Duration timeout) {
    return of(demand, WaitPolicy.TIMED, Deadline.after(timeout, demand.requester().clock()));
  }

  /// For a caller without a deadline that has data in transit, and so must call no reclaimer.
  public static Arbitration withDataInTransit(Demand demand) {
    return of(demand, WaitPolicy.NOW, Deadline.NONE).nested(demand);
  }

  /// For a spill store's own move: of a victim of `round`, or a prefetch if that is null.
  public static Arbitration background(Demand demand, @Nullable EvictionRound round) {
    return new Arbitration(
        demand,
        WaitPolicy.BACKGROUND,
        round == null ? Deadline.NONE : round.request.deadline,
        null,
        round);
  }

  /// Returns a request for a part of this one's attempt, under the same policy and deadline.
  public Arbitration nested(Demand part) {
    return new Arbitration(part, policy, deadline, this, null);
  }

  /// Tells whether this request queues behind earlier waiters, where others pass them.
  public boolean waitsItsTurn() {
    return policy == WaitPolicy.TIMED;
  }

  /// Tells whether a refusal may be shown to a user, and so needs its figures.
  boolean wantsCensus() {
    return policy == WaitPolicy.LOWER_POOL
        ? BackendCall.current().wantsCensus
        : policy != WaitPolicy.TRY;
  }

  boolean allows(Remedy remedy) {
    boolean isBetweenAttempts = remedy == Remedy.ASK_RECLAIMERS || remedy == Remedy.AWAIT_TURN;
    return policy.allows(remedy) && (isBetweenAttempts ? outer == null : !demand.isCompound());
  }

  /// Counts the request as one that waited, and returns the time for [#endWait].
  long beginWait() {
    Arbitration whole = outer == null ? this : outer;
    if (!whole.hasWaited) {
      whole.hasWaited = true;
      requester.quota().count(counters -> counters.waits, 1);
    }
    return requester.clock().nanoTime();
  }

  void endWait(long startNanos) {
    requester
        .quota()
        .count(counters -> counters.waitedNanos, requester.clock().nanoTime() - startNanos);
  }
}
