package dev.cistern.pool.engine;

import dev.cistern.internal.Bytes;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/// An allocator's place in the tree of quotas: its name, what it has live, and whether it has
/// ended. The root counts nothing, because the pool knows its totals without a shared counter.
///
/// A charge adds first and then looks whether the account has ended; a close ends it first and then
/// reads the count. So a buffer that races a close is either refused or reported.
final class Account implements Constraint, Payer {
  /// `packed` has the live bytes in its low bits and the number of buffers above them, so that one
  /// atomic step changes both. What the number overflows is carried in `carriedBuffers`.
  private static final int BYTE_BITS = 48;

  private static final long BYTE_MASK = (1L << BYTE_BITS) - 1;
  private static final long ONE_BUFFER = 1L << BYTE_BITS;
  private static final long BUFFERS_PER_CARRY = 1L << (Long.SIZE - BYTE_BITS);
  private static final VarHandle PACKED = Fields.of(MethodHandles.lookup(), "packed", long.class);

  private final String name;
  private final long limitBytes;
  private final long countableBytes;
  final @Nullable Account parent;

  private final Set<Account> children = ConcurrentHashMap.newKeySet(1);
  private final Map<String, Tally> owners = new ConcurrentHashMap<>(1);

  /// The threads in a timed request. Each enters before it looks whether the account has ended.
  final Set<Thread> waiters = ConcurrentHashMap.newKeySet(1);

  /// The first in this quota's queue, to be woken by each refund.
  volatile @Nullable Thread firstWaiter;

  private final AtomicLong carriedBuffers = new AtomicLong();
  private final AtomicBoolean closed = new AtomicBoolean();
  private volatile long packed;

  /// Whether this account or one above it is closed.
  private volatile boolean ended;

  Account(String name, long limitBytes, @Nullable Account parent) {
    this.name = name;
    this.limitBytes = limitBytes;
    this.parent = parent;
    countableBytes = Math.min(limitBytes, BYTE_MASK);
  }

  @Override
  public String name() {
    return name;
  }

  @Override
  public long limitBytes() {
    return limitBytes;
  }

  boolean isRoot() {
    return parent == null;
  }

  void requireOpen() {
    if (ended) {
      Account first = this;
      while (!first.closed.get() && first.parent != null) {
        first = first.parent;
      }
      throw new IllegalStateException(
          first.equals(this)
              ? "The " + this + " is closed."
              : "The " + this + " takes no requests, because the " + first + " is closed.");
    }
  }

  Account child(String name, long limitBytes) {
    Account child = new Account(name, limitBytes, this);
    children.add(child);
    if (ended) {
      children.remove(child);
      requireOpen();
    }
    return child;
  }

  /// Ends this account and all below it. It stays in its parent's reports while it has buffers.
  void close() {
    if (closed.getAndSet(true)) {
      throw new IllegalStateException("The " + this + " is already closed.");
    }
    end();
  }

  void wakeWaiters() {
    waiters.forEach(LockSupport::unpark);
  }

  /// Wakes the first in the queue of each quota from here up.
  void wakeFirstWaiters() {
    for (Account account = this; account.parent != null; account = account.parent) {
      account.wakeFirstWaiter();
    }
  }

  /// Tells whether anyone waits for a quota from here up.
  boolean isAwaited() {
    return parent != null && (firstWaiter != null || parent.isAwaited());
  }

  /// Tells whether this is `other`, or below it.
  boolean isWithin(Account other) {
    return equals(other) || (parent != null && parent.isWithin(other));
  }

  /// Returns the quota, from here up, that `byteSize` more would pass; a hopeless one first.
  @Nullable Shortage shortageFor(long byteSize) {
    Shortage nearest = null;
    for (Account account = this; account.parent != null; account = account.parent) {
      long liveBytes = account.packed & BYTE_MASK;
      if (byteSize > account.countableBytes) {
        return account.shortage(liveBytes, byteSize);
      }
      if (nearest == null && byteSize > account.countableBytes - liveBytes) {
        nearest = account.shortage(liveBytes, byteSize);
      }
    }
    return nearest;
  }

  boolean isTooFullFor(long byteSize) {
    return byteSize > countableBytes - (packed & BYTE_MASK);
  }

  /// Counts a placed buffer against every quota from here up, or against none.
  @Nullable Shortage charge(Handle handle) {
    for (Account account = this; account.parent != null; account = account.parent) {
      Shortage shortage = account.add(handle.byteSize());
      if (shortage != null) {
        refundBelow(account, handle.byteSize());
        return shortage;
      }
    }
    if (parent != null) {
      handle.payer = this;
    }
    return null;
  }

  /// Also counts a charged buffer under an owner's name, which is forgotten with its last buffer.
  void attribute(Handle handle, String owner) {
    Payer payer = new Owned(this, owner);
    owners.merge(owner, new Tally(handle.byteSize(), 1), Tally::plus);
    handle.payer = payer;
  }

  private record Owned(Account account, String owner) implements Payer {
    @Override
    public void refundBelow(@Nullable Account keeper, long byteSize) {
      account.owners.computeIfPresent(
          owner, (_, had) -> had.buffers() == 1 ? null : had.minus(new Tally(byteSize, 1)));
      account.refundBelow(keeper, byteSize);
    }
  }

  @Override
  public Account account() {
    return this;
  }

  /// Returns what is live here and below. Not for the root.
  Tally live() {
    long seen = packed;
    return new Tally(seen & BYTE_MASK, Math.max(0, (seen >>> BYTE_BITS) + carriedBuffers.get()));
  }

  /// Returns the name under which the root's [#holders] lists a buffer of this account.
  String labelOf(@Nullable String owner) {
    if (parent == null) {
      return owner == null ? name : owner;
    }
    return parent.labelOf(owner == null ? name : name + "/" + owner);
  }

  /// Divides this account's `live` among those who hold it: `owner`, `child`, `child/owner`, and
  /// this account's own name for the rest.
  Map<String, Tally> holders(Tally live) {
    Map<String, Tally> holders = new HashMap<>();
    collectHolders(live, name, "", holders);
    return holders;
  }

  @Override
  public String toString() {
    return (parent == null ? "pool \"" : "allocator \"") + name + "\"";
  }

  private void collectHolders(Tally live, String label, String prefix, Map<String, Tally> holders) {
    Tally rest = live;
    for (Map.Entry<String, Tally> owner : owners.entrySet()) {
      holders.merge(prefix + owner.getKey(), owner.getValue(), Tally::plus);
      rest = rest.minus(owner.getValue());
    }
    for (Account child : children) {
      Tally share = child.live();
      if (share.buffers() > 0) {
        String path = prefix.isEmpty() ? child.name : prefix + child.name;
        child.collectHolders(share, path, path + "/", holders);
      }
      rest = rest.minus(share);
    }
    if (rest.buffers() > 0) {
      holders.merge(label, rest, Tally::plus);
    }
  }

  private @Nullable Shortage add(long byteSize) {
    long seen;
    do {
      seen = packed;
      if (byteSize > countableBytes - (seen & BYTE_MASK)) {
        return shortage(seen & BYTE_MASK, byteSize);
      }
    } while (!PACKED.weakCompareAndSet(this, seen, seen + ONE_BUFFER + byteSize));
    if (seen >>> BYTE_BITS == BUFFERS_PER_CARRY - 1) {
      carriedBuffers.addAndGet(BUFFERS_PER_CARRY);
    }
    return null;
  }

  @Override
  public void refundBelow(@Nullable Account keeper, long byteSize) {
    for (Account account = this;
        account.parent != null && !account.equals(keeper);
        account = account.parent) {
      long before = (long) PACKED.getAndAdd(account, -ONE_BUFFER - byteSize);
      if (before >>> BYTE_BITS == 0) {
        account.carriedBuffers.addAndGet(-BUFFERS_PER_CARRY);
      }
      account.wakeFirstWaiter();
      if (account.ended) {
        account.leaveIfEmpty();
      }
    }
  }

  private void wakeFirstWaiter() {
    Thread waiter = firstWaiter;
    if (waiter != null && !waiter.equals(Thread.currentThread())) {
      LockSupport.unpark(waiter);
    }
  }

  private void end() {
    ended = true;
    wakeWaiters();
    children.forEach(Account::end);
    leaveIfEmpty();
  }

  private void leaveIfEmpty() {
    if (parent != null && live().equals(Tally.NOTHING)) {
      parent.children.remove(this);
    }
  }

  private Shortage shortage(long liveBytes, long byteSize) {
    long missingBytes = Bytes.saturatedSum(liveBytes, byteSize) - countableBytes;
    return new Shortage(this, missingBytes, byteSize > countableBytes);
  }
}
