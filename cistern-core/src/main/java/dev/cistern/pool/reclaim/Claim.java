package dev.cistern.pool.reclaim;

import dev.cistern.internal.Bytes;
import dev.cistern.pool.backing.Upstream;
import dev.cistern.pool.engine.Pool;
import dev.cistern.pool.engine.TierAccess;
import dev.cistern.pool.limit.Constraint;
import dev.cistern.pool.limit.LimitNode;
import dev.cistern.pool.limit.ParentGrant;
import dev.cistern.pool.limit.Quota;
import dev.cistern.pool.limit.Shortage;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/// One request's calls on the spill stores, in rounds, until it fits or they can do no more.
///
/// A store first copies its victims to safety, with no lock held. They are then closed and the
/// request is placed in one step, so the room goes to the request that paid for it.
public final class Claim {
  /// The request, as a claim makes it again.
  public interface Attempt {
    @Nullable Shortage make();

    /// Runs `free`, which closes buffers of `in`, and makes the attempt.
    default @Nullable Shortage makeAfter(Pool in, Runnable free) {
      in.placer.freeThenPlace(free, () -> null);
      return make();
    }

    /// Returns the size of the one buffer that did not fit, or 0.
    default long unplacedBytes() {
      return 0;
    }
  }

  /// What is wanted doubles from the third round on, so by this one it is everything.
  private static final int MAX_ROUNDS = 64;

  /// A round that frees nothing may have lost a race for what was there. So many in a row have not.
  private static final int MAX_BARREN_ROUNDS = 4;

  private final @Nullable Pool asker;
  private final long byteSize;
  private final Attempt attempt;
  private final Urgency urgency;
  private final @Nullable Claim outer;

  private @Nullable Shortage shortage;
  private @Nullable RuntimeException obstacle;
  private @Nullable Pool asked;
  private int obstacles;
  private int round;

  /// @param byteSize 0 if the aim is only to meet a limit that was lowered, or to repay credit
  /// @param outer the claim whose victim this one finds room for
  public Claim(
      @Nullable Pool asker,
      long byteSize,
      Attempt attempt,
      Urgency urgency,
      @Nullable Claim outer) {
    this.asker = asker;
    this.byteSize = byteSize;
    this.attempt = attempt;
    this.urgency = urgency;
    this.outer = outer;
  }

  /// Returns how much to evict in this round. What is missing may be a whole page or block, where
  /// one buffer of the request's size would do; and small victims may free no page at all.
  public long wantedBytes() {
    Shortage now = Objects.requireNonNull(shortage);
    boolean isOverdrawn =
        now.in() instanceof LimitNode full && full.usedBytes() > full.limitBytes();
    long baseBytes =
        Math.max(
            1,
            isOverdrawn || byteSize == 0
                ? now.missingBytes()
                : Math.min(now.missingBytes(), byteSize));
    int doublings = Math.max(0, round - 1);
    return doublings < Long.numberOfLeadingZeros(baseBytes)
        ? baseBytes << doublings
        : Long.MAX_VALUE;
  }

  /// Returns the size of the hole that victims should leave, or 0 if where they lie is no matter.
  public long wantedHoleBytes() {
    boolean isOfPlace = !(Objects.requireNonNull(shortage).in() instanceof Quota);
    long unplacedBytes = attempt.unplacedBytes();
    return isOfPlace && unplacedBytes > 0 && asker != null && asker.equals(asked)
        ? asker.layout.roundedBytes(unplacedBytes, asker.upstream.defaultAlignment)
        : 0;
  }

  /// Returns 0 until a round's victims have proved too scattered to make the room. After that, each
  /// is to go with the rest of its [TierAccess#unitOf] for this size.
  public long wantedUnitBytes() {
    if (round == 0 || Objects.requireNonNull(shortage).in() instanceof Quota) {
      return 0;
    }
    long holeBytes = wantedHoleBytes();
    return holeBytes > 0 ? holeBytes : Upstream.LARGEST_REQUEST_BYTES;
  }

  /// Tells whether a victim's device work may be waited for. A caller with a deadline only polls.
  public boolean awaitsQueues() {
    return urgency != Urgency.IN_TURN && (outer == null || outer.awaitsQueues());
  }

  /// Tells whether a tier is bound by a limit that this claim, or one that it serves, has met.
  public boolean isShortIn(TierAccess tier) {
    Constraint full = Objects.requireNonNull(shortage).in();
    boolean bound =
        Occupancy.poolsUnder(full, asker).contains(tier.allocator.pool)
            && tier.allocator.quota.isWithin(Occupancy.quotaUnder(full, tier.allocator.pool));
    return bound || (outer != null && outer.isShortIn(tier));
  }

  /// Runs `free`, which closes the victims, and makes the request again. The pool's growth lock is
  /// held meanwhile, so `free` must touch no other pool.
  public void handOver(Runnable free) {
    shortage = attempt.makeAfter(Objects.requireNonNull(asked), free);
  }

  /// Says why a victim could not be moved, for the refusal to tell.
  public void obstructedBy(RuntimeException fault) {
    obstacle = fault;
    obstacles++;
  }

  public @Nullable RuntimeException obstacle() {
    return obstacle;
  }

  /// Makes the request, and returns the shortage that is left in the end.
  public @Nullable Shortage press() throws InterruptedException {
    shortage = attempt.make();
    borrow();
    int barrenRounds = 0;
    while (shortage != null
        && !shortage.isFinal()
        && round < MAX_ROUNDS
        && barrenRounds < MAX_BARREN_ROUNDS) {
      List<Reclaimers.Tier> tiers = Reclaimers.tiersFor(shortage.in(), asker);
      if (tiers.isEmpty() || isFutile(shortage.in())) {
        break;
      }
      obstacle = null;
      Evictor.Outcome outcome = ask(tiers);
      if (outcome == Evictor.Outcome.EVICTED) {
        round++;
        barrenRounds = 0;
      } else {
        barrenRounds += outcome == Evictor.Outcome.NOTHING ? 1 : 0;
        shortage = attempt.make();
      }
      borrow();
    }
    return shortage;
  }

  /// More from an outside parent is cheaper than an eviction. No victim is in hand here.
  private void borrow() throws InterruptedException {
    if (byteSize > 0) {
      shortage = ParentGrant.borrow(shortage, attempt, urgency);
    }
  }

  /// Tells whether the request would not fit even with everything evicted.
  private boolean isFutile(Constraint full) {
    return byteSize > 0
        && Bytes.saturatedSum(Math.max(0, Occupancy.immovableBytes(full, asker)), byteSize)
            > full.limitBytes();
  }

  /// A tier whose own moves fail is waited for, but gives no hope: the moves may be failing too.
  private Evictor.Outcome ask(List<Reclaimers.Tier> tiers) throws InterruptedException {
    Evictor moving = null;
    boolean hasHope = false;
    for (Reclaimers.Tier tier : tiers) {
      asked = tier.pool();
      int obstaclesBefore = obstacles;
      Evictor.Outcome outcome = tier.evictor().evictFor(this);
      if (outcome == Evictor.Outcome.EVICTED) {
        return outcome;
      }
      if (outcome == Evictor.Outcome.IN_TRANSIT && !hasHope) {
        moving = tier.evictor();
        hasHope = obstacles == obstaclesBefore;
      }
    }
    if (moving == null || urgency == Urgency.BACKGROUND) {
      return Evictor.Outcome.NOTHING;
    }
    moving.awaitTransit();
    return hasHope ? Evictor.Outcome.IN_TRANSIT : Evictor.Outcome.NOTHING;
  }
}
