package dev.cistern.pool.limit;

import dev.cistern.internal.Faults;
import dev.cistern.pool.backing.Upstream;
import dev.cistern.pool.engine.Pool;
import dev.cistern.pool.engine.PoolResource;
import dev.cistern.pool.reclaim.Claim;
import dev.cistern.pool.reclaim.Errand;
import dev.cistern.pool.reclaim.Urgency;
import dev.cistern.spi.BudgetParent;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/// What an outside parent has granted to a tree of budgets: the limit of one more [LimitNode],
/// above the root. So a charge is the same one step as ever, and only a shortage reaches the
/// parent.
///
/// Invariant: `used <= limit <= what the parent has granted`. The limit rises after the parent has
/// granted, and falls before it is told.
///
/// The parent is called with no lock held. A thread with a buffer in transit never waits in it, and
/// [#giveBack] waits for no thread that could, so the parent may call that under any lock.
public final class ParentGrant {
  /// Unused credit is kept for one or two of these, so that a buffer which is closed and allocated
  /// again costs no call of the parent.
  private static final long LINGER_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

  /// A grant may leave the credit no larger: some went back meanwhile, unused or by request. But a
  /// parent that only ever returns what it has just taken must not keep a request here for ever.
  private static final int MAX_EMPTY_GRANTS = 8;

  /// What a shortage of credit asks of whom.
  private record Need(ParentGrant credit, long missingBytes) {}

  private final LimitNode granted;
  private final LimitNode root;
  private final BudgetParent parent;
  private final long chunkBytes;
  private final AtomicBoolean isFresh = new AtomicBoolean();

  /// The clock's thread serves every pool, so it must not meet the parent's locks.
  private final Alarm clock = new Alarm(() -> Thread.startVirtualThread(this::returnIdle));

  public ParentGrant(String name, long limitBytes, BudgetParent parent) {
    this.parent = parent;
    chunkBytes = parent.chunkBytes();
    if (chunkBytes <= 0 || chunkBytes > Upstream.LARGEST_REQUEST_BYTES) {
      throw new IllegalArgumentException("The chunk size is out of range: " + chunkBytes);
    }
    granted = new LimitNode(parent.toString(), this);
    root = new LimitNode(name, limitBytes, granted);
  }

  /// Tells whether an outside parent could ease a shortage.
  public static boolean couldEase(Shortage shortage) {
    return needOf(shortage) != null;
  }

  /// Asks for what is short and makes the attempt again, for as long as more is granted. Returns
  /// the shortage that is left. The caller holds no lock.
  public static @Nullable Shortage borrow(
      @Nullable Shortage met, Claim.Attempt attempt, Urgency urgency) throws InterruptedException {
    Shortage shortage = met;
    Need need = needOf(shortage);
    for (int emptyGrants = 0; need != null; ) {
      long beforeBytes = need.credit().grantedBytes();
      long gotBytes = need.credit().ask(need.missingBytes(), urgency);
      boolean hasHope =
          need.credit().grantedBytes() > beforeBytes
              || (gotBytes > 0 && ++emptyGrants < MAX_EMPTY_GRANTS);
      // Even without: the parent may have made a store evict.
      shortage = attempt.make();
      need = hasHope ? needOf(shortage) : null;
    }
    return shortage;
  }

  /// Does the same for a caller that cannot throw an interrupt.
  public static @Nullable Shortage borrowOrCancel(
      @Nullable Shortage met, Claim.Attempt attempt, Urgency urgency) {
    try {
      return borrow(met, attempt, urgency);
    } catch (InterruptedException interrupt) {
      throw Errand.cancelled(interrupt);
    }
  }

  public LimitNode root() {
    return root;
  }

  public long grantedBytes() {
    return granted.limitBytes();
  }

  /// Returns up to `wantedBytes` to the parent, evicting if need be, and says how many.
  public long giveBack(long wantedBytes) {
    Repayment repayment = new Repayment(wantedBytes);
    try {
      new Claim(null, 0, repayment, Urgency.BACKGROUND, null).press();
    } catch (InterruptedException _) {
      // The parent is in the middle of its own accounting, and must learn what it has got.
      Thread.currentThread().interrupt();
    } finally {
      release(repayment.takenBytes);
    }
    return repayment.takenBytes;
  }

  /// Called after every refund, perhaps under a pool's lock.
  void noteRefund() {
    long usedBytes = granted.usedBytes();
    if (usedBytes == 0 || granted.limitBytes() - usedBytes >= chunkBytes) {
      clock.schedule(LINGER_NANOS);
    }
  }

  /// Takes credit out of use as soon as it is free, so that no request can get there first.
  private final class Repayment implements Claim.Attempt {
    private final long wantedBytes;
    private long takenBytes;

    Repayment(long wantedBytes) {
      this.wantedBytes = Math.min(wantedBytes, grantedBytes());
    }

    @Override
    public @Nullable Shortage make() {
      return granted.withRelief(
          () -> {
            takenBytes += granted.lowerLimit(wantedBytes - takenBytes, 1);
            return takenBytes == wantedBytes
                ? null
                : new Shortage(granted, wantedBytes - takenBytes);
          });
    }
  }

  private static @Nullable Need needOf(@Nullable Shortage shortage) {
    if (shortage == null || shortage.isFinal()) {
      return null;
    }
    return switch (shortage.in()) {
      case LimitNode level when level.grant != null ->
          new Need(level.grant, shortage.missingBytes());
      case Upstream upper when upper.resource instanceof PoolResource stacked ->
          needBelow(stacked.pool, shortage.missingBytes());
      default -> null;
    };
  }

  /// A pool that serves another is called under that one's lock, so the upper pool asks for it.
  private static @Nullable Need needBelow(Pool first, long byteSize) {
    long heldBytes = byteSize;
    for (Pool pool : first.withThoseBelow()) {
      long alignment = pool.upstream.defaultAlignment;
      heldBytes =
          pool.layout.minHeldBytes(pool.layout.roundedBytes(heldBytes, alignment), alignment);
      // A buffer that does not start on a page touches one more.
      Need need = needOf(pool.upstream.limit.shortageFor(heldBytes + pool.layout.pageBytes()));
      need = need != null ? need : needOf(pool.upstream.limit.shortageFor(heldBytes));
      if (need != null && !pool.upstream.isPreallocated()) {
        return need;
      }
    }
    return null;
  }

  /// Returns what the parent granted.
  private long ask(long missingBytes, Urgency urgency) throws InterruptedException {
    long chunks = Math.ceilDiv(Math.min(missingBytes, Upstream.LARGEST_REQUEST_BYTES), chunkBytes);
    long wantedBytes = Math.min(chunks * chunkBytes, root.limitBytes() - grantedBytes());
    if (wantedBytes <= 0) {
      return 0;
    }
    long gotBytes =
        urgency == Urgency.BACKGROUND
            ? parent.tryAcquire(wantedBytes)
            : parent.acquire(wantedBytes);
    if (gotBytes < 0 || gotBytes > wantedBytes) {
      throw new IllegalStateException(
          "Asked for %d bytes, %s granted %d.".formatted(wantedBytes, granted.name(), gotBytes));
    }
    if (gotBytes > 0) {
      isFresh.set(true);
      granted.raiseLimit(gotBytes);
      // The request may yet be refused, and then no refund follows.
      clock.schedule(LINGER_NANOS);
    }
    return gotBytes;
  }

  private void returnIdle() {
    if (isFresh.getAndSet(false)) {
      clock.schedule(LINGER_NANOS);
      return;
    }
    try {
      release(granted.lowerLimit(Long.MAX_VALUE, chunkBytes));
    } catch (RuntimeException fault) {
      Faults.log("Unused memory could not be returned to " + granted.name() + ".", fault);
    }
  }

  private void release(long byteSize) {
    if (byteSize > 0) {
      try {
        parent.release(byteSize);
      } catch (RuntimeException | Error fault) {
        granted.raiseLimit(byteSize);
        throw fault;
      }
    }
  }
}
