package dev.cistern.pool.engine;

import dev.cistern.internal.Bytes;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/// A hard limit on held bytes, in a tree of them. Budgets are its branches; pools and reservations
/// are its leaves, and only they are charged.
///
/// Invariant: a budget's `usedBytes` is the sum over its leaves. It is above the limit only if the
/// limit was lowered.
public final class Ledger implements Constraint {
  /// A pool, as the budgets above it see it.
  interface Tenant {
    Pool pool();

    /// Gives back about `wantedBytes` of what it holds unused. Returns whether it gave any.
    boolean relieve(long wantedBytes);

    /// Gives back all that it can, and keeps nothing for reuse until no limit is overdrawn.
    void shed();
  }

  /// A sibling may take the room that was made, so making room is tried again, but not for ever.
  private static final int RELIEF_ROUNDS = 16;

  private final String name;
  final @Nullable Ledger parent;

  /// Only on the level above a root budget, whose limit is what an outside parent has granted.
  final @Nullable Credit credit;

  /// One line for the whole tree, because memory freed in one pool can serve a waiter in another.
  final WaitingLine line;

  /// One lock for the whole tree, so that a charge is seen at every level or at none.
  private final Object lock;

  private final Set<Ledger> leaves = new LinkedHashSet<>();
  private volatile @Nullable Tenant tenant;
  private volatile long limitBytes;
  private volatile long usedBytes;

  public Ledger(String name, long limitBytes, @Nullable Ledger parent) {
    this(name, limitBytes, parent, null);
  }

  Ledger(String name, Credit credit) {
    this(name, 0, null, credit);
  }

  private Ledger(String name, long limitBytes, @Nullable Ledger parent, @Nullable Credit credit) {
    this.credit = credit;
    this.name = name;
    this.limitBytes = limitBytes;
    this.parent = parent;
    line = parent == null ? new WaitingLine() : parent.line;
    lock = parent == null ? new Object() : parent.lock;
  }

  @Override
  public String name() {
    return name;
  }

  @Override
  public long limitBytes() {
    return limitBytes;
  }

  public long usedBytes() {
    return usedBytes;
  }

  void setLimit(long limitBytes) {
    synchronized (lock) {
      this.limitBytes = limitBytes;
    }
    line.wake();
    if (usedBytes > limitBytes) {
      Each.despiteFaults(tenants(), Tenant::shed);
    }
  }

  void raiseLimit(long bytes) {
    synchronized (lock) {
      long raisedBytes = limitBytes + bytes;
      limitBytes = raisedBytes;
    }
    line.wake();
  }

  /// Lowers the limit by up to `wantedBytes`, but not below the units of `unitBytes` that are used.
  /// Returns by how much.
  long lowerLimit(long wantedBytes, long unitBytes) {
    synchronized (lock) {
      long keptBytes = Math.ceilDiv(usedBytes, unitBytes) * unitBytes;
      long bytes = Math.clamp(limitBytes - keptBytes, 0, wantedBytes);
      long loweredBytes = limitBytes - bytes;
      limitBytes = loweredBytes;
      return bytes;
    }
  }

  /// Returns by how much this level is above its own limit, if it is.
  @Nullable Shortage overdraft() {
    return usedBytes > limitBytes ? new Shortage(this, missingFor(0)) : null;
  }

  /// Returns the pool whose limit this is, or the pools under this budget.
  List<Pool> pools() {
    Tenant own = tenant;
    return own != null ? List.of(own.pool()) : tenants().stream().map(Tenant::pool).toList();
  }

  /// Returns the sum of the reservations under this budget.
  long reservedBytes() {
    synchronized (lock) {
      return leaves.stream().filter(leaf -> leaf.tenant == null).mapToLong(Ledger::usedBytes).sum();
    }
  }

  /// Ends a reservation.
  void cancel() {
    refund(usedBytes);
    leave();
  }

  /// Makes this a leaf of every budget above it.
  void join(@Nullable Tenant tenant) {
    this.tenant = tenant;
    synchronized (lock) {
      for (Ledger above = parent; above != null; above = above.parent) {
        above.leaves.add(this);
      }
    }
  }

  void leave() {
    synchronized (lock) {
      for (Ledger above = parent; above != null; above = above.parent) {
        above.leaves.remove(this);
      }
    }
  }

  /// Charges every level from here up, or none.
  @Nullable Shortage charge(long bytes) {
    synchronized (lock) {
      Shortage shortage = shortageFor(bytes);
      if (shortage == null) {
        add(bytes);
      }
      return shortage;
    }
  }

  void refund(long bytes) {
    synchronized (lock) {
      add(-bytes);
    }
    Ledger top = this;
    while (top.parent != null) {
      top = top.parent;
    }
    if (top.credit != null) {
      top.credit.noteRefund();
    }
  }

  /// Returns the level, from here up, that `bytes` more would pass by the most. An outside parent's
  /// comes last, so that it is not asked for what could not be used.
  @Nullable Shortage shortageFor(long bytes) {
    Shortage worst = null;
    for (Ledger level = this; level != null; level = level.parent) {
      long roomBytes = level.limitBytes - level.usedBytes;
      if (bytes > roomBytes && (worst == null || level.credit == null)) {
        long missingBytes = level.missingFor(bytes);
        if (worst == null || missingBytes > worst.missingBytes()) {
          worst = new Shortage(level, missingBytes);
        }
      }
    }
    return worst;
  }

  /// Returns the tightest level, if `bytes` alone are more than it allows.
  @Nullable Shortage hopelessFor(long bytes) {
    Ledger tightest = tightest();
    return bytes > tightest.limitBytes
        ? new Shortage(tightest, tightest.missingFor(bytes), true)
        : null;
  }

  /// Returns the level, from here up, with the lowest limit. What is granted can grow, and is none.
  Ledger tightest() {
    Ledger above = parent == null || parent.credit != null ? this : parent.tightest();
    return above.limitBytes < limitBytes ? above : this;
  }

  /// Makes an attempt, and again for as long as other pools under a full budget give memory back.
  @Nullable Shortage withRelief(Supplier<@Nullable Shortage> attempt) {
    Shortage shortage = attempt.get();
    for (int round = 0;
        shortage != null && round < RELIEF_ROUNDS && relieveOthers(shortage);
        round++) {
      shortage = attempt.get();
    }
    return shortage;
  }

  private boolean relieveOthers(Shortage shortage) {
    if (shortage.in() instanceof Ledger full) {
      long targetBytes = full.usedBytes - shortage.missingBytes();
      boolean relieved = false;
      for (Tenant other : full.tenants()) {
        long wantedBytes = full.usedBytes - targetBytes;
        if (wantedBytes <= 0) {
          return true;
        }
        relieved |= !other.equals(tenant) && other.relieve(wantedBytes);
      }
      return relieved;
    }
    return false;
  }

  /// Returns what each pool and reservation under this budget is charged.
  Map<String, Tally> holders() {
    Map<String, Tally> holders = new HashMap<>();
    synchronized (lock) {
      for (Ledger leaf : leaves) {
        if (leaf.usedBytes > 0) {
          holders.merge(leaf.name, new Tally(leaf.usedBytes, 0), Tally::plus);
        }
      }
    }
    return holders;
  }

  private List<Tenant> tenants() {
    synchronized (lock) {
      return leaves.stream()
          .<Tenant>mapMulti(
              (leaf, tenants) -> {
                Tenant pool = leaf.tenant;
                if (pool != null) {
                  tenants.accept(pool);
                }
              })
          .toList();
    }
  }

  private long missingFor(long bytes) {
    return Math.max(1, Bytes.saturatedSum(usedBytes, bytes) - limitBytes);
  }

  private void add(long bytes) {
    for (Ledger level = this; level != null; level = level.parent) {
      long usedNow = level.usedBytes + bytes;
      level.usedBytes = usedNow;
    }
  }
}
