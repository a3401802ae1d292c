package dev.cistern.pool.engine;

import dev.cistern.spi.BudgetParent;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/// What an outside parent has granted to a tree of budgets: the limit of one more [Ledger], above
/// the root. So a charge is the same one step as ever, and only a shortage reaches the parent.
///
/// Invariant: `used <= limit <= what the parent has granted`. The limit rises after the parent has
/// granted, and falls before it is told.
///
/// The parent is called with no lock held. A thread with a buffer in transit never waits in it, and
/// [#giveBack] waits for no thread that could, so the parent may call that under any lock.
public final class Credit {
  /// Unused credit is kept for one or two of these, so that a buffer which is closed and allocated
  /// again costs no call of the parent.
  private static final long LINGER_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

  /// A grant may leave the credit no larger: some went back meanwhile, unused or by request. But a
  /// parent that only ever returns what it has just taken must not keep a request here for ever.
  private static final int MOST_EMPTY_GRANTS = 8;

  /// What a shortage of credit asks of whom.
  private record Need(Credit credit, long missingBytes) {}

  private final Ledger granted;
  private final Ledger root;
  private final BudgetParent parent;
  private final long chunkBytes;
  private final AtomicBoolean isFresh = new AtomicBoolean();

  /// The clock's thread serves every pool, so it must not meet the parent's locks.
  private final IdleClock clock = new IdleClock(() -> Thread.startVirtualThread(this::returnIdle));

  public Credit(String name, long limitBytes, BudgetParent parent) {
    this.parent = parent;
    chunkBytes = parent.chunkBytes();
    if (chunkBytes <= 0 || chunkBytes > Backend.LARGEST_REQUEST_BYTES) {
      throw new IllegalArgumentException("The chunk size is out of range: " + chunkBytes);
    }
    granted = new Ledger(parent.toString(), this);
    root = new Ledger(name, limitBytes, granted);
  }

  /// Tells whether an outside parent could ease a shortage.
  static boolean couldEase(Shortage shortage) {
    return needOf(shortage) != null;
  }

  /// Asks for what is short and makes the attempt again, for as long as more is granted. Returns
  /// the shortage that is left. The caller holds no lock.
  static @Nullable Shortage borrow(@Nullable Shortage met, Claim.Attempt attempt, Urgency urgency)
      throws InterruptedException {
    Shortage shortage = met;
    Need need = needOf(shortage);
    for (int emptyGrants = 0; need != null; ) {
      long beforeBytes = need.credit().grantedBytes();
      long gotBytes = need.credit().ask(need.missingBytes(), urgency);
      boolean hasHope =
          need.credit().grantedBytes() > beforeBytes
              || (gotBytes > 0 && ++emptyGrants < MOST_EMPTY_GRANTS);
      // Even without: the parent may have made a store evict.
      shortage = attempt.make();
      need = hasHope ? needOf(shortage) : null;
    }
    return shortage;
  }

  /// Does the same for a caller that cannot throw an interrupt.
  static @Nullable Shortage borrowOrCancel(
      @Nullable Shortage met, Claim.Attempt attempt, Urgency urgency) {
    try {
      return borrow(met, attempt, urgency);
    } catch (InterruptedException interrupt) {
      throw Errand.cancelled(interrupt);
    }
  }

  public Ledger root() {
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
      clock.ringIn(LINGER_NANOS);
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
      case Ledger level when level.credit != null ->
          new Need(level.credit, shortage.missingBytes());
      case Backend upper when upper.resource instanceof PoolResource stacked ->
          needBelow(stacked.pool, shortage.missingBytes());
      default -> null;
    };
  }

  /// A pool that serves another is called under that one's lock, so the upper pool asks for it.
  private static @Nullable Need needBelow(Pool first, long byteSize) {
    long heldBytes = byteSize;
    for (Pool pool : first.withThoseBelow()) {
      long alignment = pool.backend.defaultAlignment;
      heldBytes =
          pool.layout.leastHeldBytes(pool.layout.roundedBytes(heldBytes, alignment), alignment);
      // A buffer that does not start on a page touches one more.
      Need need = needOf(pool.backend.ledger.shortageFor(heldBytes + pool.layout.pageBytes()));
      need = need != null ? need : needOf(pool.backend.ledger.shortageFor(heldBytes));
      if (need != null && !pool.backend.isFixed()) {
        return need;
      }
    }
    return null;
  }

  /// Returns what the parent granted.
  private long ask(long missingBytes, Urgency urgency) throws InterruptedException {
    long chunks = Math.ceilDiv(Math.min(missingBytes, Backend.LARGEST_REQUEST_BYTES), chunkBytes);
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
      clock.ringIn(LINGER_NANOS);
    }
    return gotBytes;
  }

  private void returnIdle() {
    if (isFresh.getAndSet(false)) {
      clock.ringIn(LINGER_NANOS);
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
