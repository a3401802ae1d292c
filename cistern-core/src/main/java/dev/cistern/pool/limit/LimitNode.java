package dev.cistern.pool.limit;

import dev.cistern.internal.Bytes;
import dev.cistern.internal.Cleanup;
import dev.cistern.pool.engine.Pool;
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
public final class LimitNode implements Constraint {
  /// A pool, as the budgets above it see it.
  public interface Tenant {
    Pool pool();

    /// Gives back about `wantedBytes` of what it holds unused. Returns whether it gave any.
    boolean relieve(long wantedBytes);

    /// Gives back all that it can, and keeps nothing for reuse until no limit is overdrawn.
    void shed();
  }

  /// A sibling may take the room that was made, so making room is tried again, but not for ever.
  private static final int RELIEF_ROUNDS = 16;

  private final String name;
  public final @Nullable LimitNode parent;

  /// Only on the level above a root budget, whose limit is what an outside parent has granted.
  public final @Nullable ParentGrant grant;

  /// One queue for the whole tree, because memory freed in one pool can serve a waiter in another.
  public final WaitQueue waiters;

  /// One lock for the whole tree, so that a charge is seen at every level or at none.
  private final Object lock;

  private final Set<LimitNode> leaves = new LinkedHashSet<>();
  private volatile @Nullable Tenant tenant;
  private volatile long limitBytes;
  private volatile long usedBytes;

  public LimitNode(String name, long limitBytes, @Nullable LimitNode parent) {
    this(name, limitBytes, parent, null);
  }

  LimitNode(String name, ParentGrant grant) {
    this(name, 0, null, grant);
  }

  private LimitNode(
      String name, long limitBytes, @Nullable LimitNode parent, @Nullable ParentGrant grant) {
    this.grant = grant;
    this.name = name;
    this.limitBytes = limitBytes;
    this.parent = parent;
    waiters = parent == null ? new WaitQueue() : parent.waiters;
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

  public void setLimit(long limitBytes) {
    synchronized (lock) {
      this.limitBytes = limitBytes;
    }
    waiters.wake();
    if (usedBytes > limitBytes) {
      Cleanup.forEach(tenants(), Tenant::shed);
    }
  }

  void raiseLimit(long bytes) {
    synchronized (lock) {
      long raisedBytes = limitBytes + bytes;
      limitBytes = raisedBytes;
    }
    waiters.wake();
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
  public @Nullable Shortage overdraft() {
    return usedBytes > limitBytes ? new Shortage(this, missingFor(0)) : null;
  }

  /// Returns the pool whose limit this is, or the pools under this budget.
  public List<Pool> pools() {
    Tenant own = tenant;
    return own != null ? List.of(own.pool()) : tenants().stream().map(Tenant::pool).toList();
  }

  /// Returns the sum of the reservations under this budget.
  public long reservedBytes() {
    synchronized (lock) {
      return leaves.stream()
          .filter(leaf -> leaf.tenant == null)
          .mapToLong(LimitNode::usedBytes)
          .sum();
    }
  }

  /// Ends a reservation.
  public void cancel() {
    refund(usedBytes);
    leave();
  }

  /// Makes this a leaf of every budget above it.
  public void join(@Nullable Tenant tenant) {
    this.tenant = tenant;
    synchronized (lock) {
      for (LimitNode above = parent; above != null; above = above.parent) {
        above.leaves.add(this);
      }
    }
  }

  public void leave() {
    synchronized (lock) {
      for (LimitNode above = parent; above != null; above = above.parent) {
        above.leaves.remove(this);
      }
    }
  }

  /// Charges every level from here up, or none.
  public @Nullable Shortage charge(long bytes) {
    synchronized (lock) {
      Shortage shortage = shortageFor(bytes);
      if (shortage == null) {
        add(bytes);
      }
      return shortage;
    }
  }

  public void refund(long bytes) {
    synchronized (lock) {
      add(-bytes);
    }
    LimitNode top = this;
    while (top.parent != null) {
      top = top.parent;
    }
    if (top.grant != null) {
      top.grant.noteRefund();
    }
  }

  /// Returns the level, from here up, that `bytes` more would pass by the most. An outside parent's
  /// comes last, so that it is not asked for what could not be used.
  public @Nullable Shortage shortageFor(long bytes) {
    Shortage worst = null;
    for (LimitNode level = this; level != null; level = level.parent) {
      long roomBytes = level.limitBytes - level.usedBytes;
      if (bytes > roomBytes && (worst == null || level.grant == null)) {
        long missingBytes = level.missingFor(bytes);
        if (worst == null || missingBytes > worst.missingBytes()) {
          worst = new Shortage(level, missingBytes);
        }
      }
    }
    return worst;
  }

  /// Returns the tightest level, if `bytes` alone are more than it allows.
  public @Nullable Shortage hopelessFor(long bytes) {
    LimitNode tightest = tightest();
    return bytes > tightest.limitBytes
        ? new Shortage(tightest, tightest.missingFor(bytes), true)
        : null;
  }

  /// Returns the level, from here up, with the lowest limit. What is granted can grow, and is none.
  public LimitNode tightest() {
    LimitNode above = parent == null || parent.grant != null ? this : parent.tightest();
    return above.limitBytes < limitBytes ? above : this;
  }

  /// Makes an attempt, and again for as long as other pools under a full budget give memory back.
  public @Nullable Shortage withRelief(Supplier<@Nullable Shortage> attempt) {
    Shortage shortage = attempt.get();
    for (int round = 0;
        shortage != null && round < RELIEF_ROUNDS && relieveOthers(shortage);
        round++) {
      shortage = attempt.get();
    }
    return shortage;
  }

  private boolean relieveOthers(Shortage shortage) {
    if (shortage.in() instanceof LimitNode full) {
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
  public Map<String, ByteCount> holders() {
    Map<String, ByteCount> holders = new HashMap<>();
    synchronized (lock) {
      for (LimitNode leaf : leaves) {
        if (leaf.usedBytes > 0) {
          holders.merge(leaf.name, new ByteCount(leaf.usedBytes, 0), ByteCount::plus);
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
    for (LimitNode level = this; level != null; level = level.parent) {
      long usedNow = level.usedBytes + bytes;
      level.usedBytes = usedNow;
    }
  }
}
