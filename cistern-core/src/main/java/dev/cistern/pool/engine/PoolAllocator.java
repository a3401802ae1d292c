package dev.cistern.pool.engine;

import dev.cistern.Allocator;
import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryBuffers;
import dev.cistern.Request;
import dev.cistern.Stats;
import dev.cistern.internal.Bytes;
import dev.cistern.internal.Results;
import dev.cistern.spi.DeviceQueue;
import dev.cistern.spi.Reclaimer;
import java.lang.foreign.Arena;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/// A way into a pool: an account, and perhaps a queue.
///
/// A buffer is placed first and charged to its quotas second. The other order would let a request
/// that the pool then refuses take, for a while, the quota of one that fits.
public final class PoolAllocator implements Allocator {
  private static final int SITES_IN_A_LEAK = 5;
  private static final int SITES_IN_A_DUMP = 100;

  final Pool pool;
  final Account account;
  private final @Nullable Queues queues;

  /// Only a view has this: it is closed by itself, and its account stays open.
  private final @Nullable AtomicBoolean viewClosed;

  PoolAllocator(Pool pool, Account account) {
    this(pool, account, null, null);
  }

  private PoolAllocator(
      Pool pool, Account account, @Nullable Queues queues, @Nullable AtomicBoolean viewClosed) {
    this.pool = pool;
    this.account = account;
    this.queues = queues;
    this.viewClosed = viewClosed;
  }

  @Override
  public MemoryBuffer allocate(long byteSize) {
    return takeObserved(byteSize, 1).published();
  }

  @Override
  public MemoryBuffer allocate(Request request) {
    Handle handle;
    if (request.isDedicated() || request.owner().isPresent()) {
      handle = newHandle(request.byteSize());
      Shortage shortage = admit(handle, request, Effort.FENCES);
      handle = shortage == null ? handle : reclaimFor(request, shortage);
    } else {
      handle = take(request.byteSize(), request.byteAlignment());
    }
    return finish(handle, request);
  }

  @Override
  public MemoryBuffer allocate(Request request, Duration timeout) throws InterruptedException {
    return allocateAll(List.of(request), timeout).getFirst();
  }

  @Override
  public MemoryBuffers allocateAll(List<Request> requests, Duration timeout)
      throws InterruptedException {
    Objects.requireNonNull(timeout);
    Admission admission = new Admission(this, requests, Urgency.IN_TURN);
    requireOpen();
    Denial injected = admission.injected();
    if (injected != null) {
      throw injected.exception();
    }
    new TimedRequest(this, admission, admission::attempt).await(timeout);
    return new Handles(admission.finish());
  }

  @Override
  public @Nullable MemoryBuffer tryAllocate(long byteSize) {
    Handle handle = takeQuickly(byteSize);
    return handle != null
        ? pool.observer.allocated(handle, 1).published()
        : trySlowly(Request.of(byteSize));
  }

  @Override
  public @Nullable MemoryBuffer tryAllocate(Request request) {
    boolean isPlain =
        !request.isDedicated()
            && request.owner().isEmpty()
            && request.byteAlignment() <= pool.backend.defaultAlignment;
    Handle handle = isPlain ? takeQuickly(request.byteSize()) : null;
    return handle != null ? finish(handle, request) : trySlowly(request);
  }

  @Override
  public Arena arena() {
    requireOpen();
    pool.backend.requireHostAccess();
    return new PoolArena(this);
  }

  @Override
  public Allocator child(String name, long limitBytes) {
    Objects.requireNonNull(name);
    Bytes.requireNonNegative(limitBytes, "The limit");
    requireOpen();
    return new PoolAllocator(pool, account.child(name, limitBytes), queues, null);
  }

  @Override
  public Allocator on(DeviceQueue queue) {
    Objects.requireNonNull(queue);
    requireOpen();
    return new PoolAllocator(pool, account, Queues.on(queue), new AtomicBoolean());
  }

  @Override
  public void addReclaimer(Reclaimer reclaimer) {
    Objects.requireNonNull(reclaimer);
    requireOpen();
    pool.reclaimers.add(account, reclaimer);
    account.wakeFirstWaiters();
  }

  @Override
  public void removeReclaimer(Reclaimer reclaimer) {
    pool.reclaimers.remove(account, Objects.requireNonNull(reclaimer));
  }

  @Override
  public Stats stats() {
    return Results.make(Stats.class, pool.figures(account));
  }

  @Override
  public String dump() {
    return "%s: %s%s%s"
        .formatted(
            account,
            stats(),
            Holders.lines(account, pool.live(account)),
            pool.observer.samples.describe(account, SITES_IN_A_DUMP));
  }

  @Override
  public void close() {
    if (viewClosed == null) {
      account.close();
      pool.reclaimers.removeWithin(account);
    } else if (viewClosed.getAndSet(true)) {
      throw new IllegalStateException("This view of the " + account + " is already closed.");
    } else {
      Objects.requireNonNull(queues).retire();
      account.wakeWaiters();
    }
    if (queues != null && queues.own() != null) {
      pool.pending.collect(queues.own());
    }
    if (viewClosed == null) {
      // A queue that fails must not hide a leak.
      Each.<Runnable>despiteFaults(List.of(this::closePool, this::reportLeaks), Runnable::run);
    }
  }

  @Override
  public String toString() {
    return queues == null ? account.toString() : account + " on " + queues.own();
  }

  void requireOpen() {
    account.requireOpen();
    if (viewClosed != null && viewClosed.get()) {
      throw new IllegalStateException("This view of the " + account + " is closed.");
    }
  }

  Handle takeObserved(long byteSize, long byteAlignment) {
    return pool.observer.allocated(take(byteSize, byteAlignment), byteAlignment);
  }

  /// Returns a placed and charged handle, or throws the refusal.
  private Handle take(long byteSize, long byteAlignment) {
    Handle handle = byteAlignment <= pool.backend.defaultAlignment ? takeQuickly(byteSize) : null;
    return handle != null ? handle : takeSlowly(byteSize, byteAlignment);
  }

  Handle takeSlowly(long byteSize, long byteAlignment) {
    Handle handle = newHandle(byteSize);
    Shortage shortage = admit(handle, byteAlignment, pool.layout, null, Effort.FENCES);
    return shortage == null
        ? handle
        : reclaimFor(Request.of(byteSize).aligned(byteAlignment), shortage);
  }

  Handle newHandle(long byteSize) {
    Handle handle = new Handle(Bytes.requireNonNegative(byteSize, "The size"), pool.empties);
    bind(handle);
    return handle;
  }

  /// Places and charges a new handle as `request` asks, all but the zeroing. It evicts nothing.
  @Nullable Shortage admit(Handle handle, Request request, Effort effort) {
    String owner = request.owner().orElse(null);
    return admit(handle, request.byteAlignment(), pool.layoutFor(request), owner, effort);
  }

  /// Places a new handle, unless a quota plainly has no room for it.
  @Nullable Shortage place(Handle handle, long byteAlignment, Layout in, Effort effort) {
    requireOpen();
    Shortage shortage = account.shortageFor(handle.byteSize());
    if (shortage != null) {
      return shortage;
    }
    if (handle.byteSize() == 0) {
      pool.empties.place(handle);
      return null;
    }
    return pool.ladder.place(
        handle, Math.max(byteAlignment, pool.backend.defaultAlignment), in, effort);
  }

  /// Charges a placed handle. Unless this returns null, the caller withdraws it.
  @Nullable Shortage charge(Handle handle, @Nullable String owner, List<Latecomers> passed) {
    Shortage shortage = account.charge(handle);
    account.requireOpen();
    if (shortage == null && owner != null) {
      account.attribute(handle, owner);
    }
    if (shortage == null && !passed.isEmpty()) {
      new Overtaking(passed, handle.byteSize()).endWith(handle, account);
    }
    return shortage;
  }

  /// Makes a handle close as one of this allocator does.
  void bind(Handle handle) {
    handle.queues = queues;
  }

  @Nullable DeviceQueue queue() {
    return queues == null ? null : queues.own();
  }

  /// Returns all that a request here can run short of. A preallocated pool asks nothing more of its
  /// budgets.
  List<Constraint> constraints() {
    List<Constraint> constraints = new ArrayList<>();
    for (Account quota = account; quota.parent != null; quota = quota.parent) {
      constraints.add(quota);
    }
    for (Ledger limit = pool.backend.ledger;
        limit != null;
        limit = pool.backend.isFixed() ? null : limit.parent) {
      constraints.add(limit);
    }
    constraints.add(pool.backend);
    return constraints;
  }

  /// Returns a count for each waiter whom a request without a deadline would pass.
  List<Latecomers> waitersAhead() {
    return isAwaited() ? pool.backend.ledger.line.passedUnder(constraints()) : List.of();
  }

  boolean isAwaited() {
    return pool.backend.ledger.line.isAnyWaitingForMemory() || account.isAwaited();
  }

  private @Nullable Shortage admit(
      Handle handle, long byteAlignment, Layout in, @Nullable String owner, Effort effort) {
    requireOpen();
    List<Latecomers> passed = waitersAhead();
    Shortage shortage = pool.injection.count();
    if (shortage == null) {
      shortage = Overtaking.barrier(passed, handle.byteSize(), account.name());
    }
    if (shortage == null) {
      shortage = place(handle, byteAlignment, in, effort);
    }
    return shortage != null ? shortage : chargeOrWithdraw(handle, owner, passed);
  }

  private void closePool() {
    if (account.isRoot()) {
      pool.close();
    }
  }

  private void reportLeaks() {
    Tally live = pool.live(account);
    if (live.buffers() > 0) {
      throw new IllegalStateException(
          Holders.leakReport(account, live)
              + pool.observer.samples.describe(account, SITES_IN_A_LEAK));
    }
  }

  private @Nullable MemoryBuffer trySlowly(Request request) {
    Handle handle = newHandle(request.byteSize());
    Shortage shortage = admit(handle, request, Effort.OTHER_POOLS);
    if (shortage != null && Credit.couldEase(shortage)) {
      return new Admission(this, List.of(request), Urgency.BACKGROUND).onCredit(shortage);
    }
    return shortage == null ? finish(handle, request) : null;
  }

  private Handle finish(Handle handle, Request request) {
    pool.observer.allocated(handle, request.byteAlignment());
    if (request.isZeroed()) {
      try {
        Transfers.zero(handle);
      } catch (RuntimeException | Error fault) {
        handle.freeMemory();
        throw fault;
      }
    }
    return handle.published();
  }

  private @Nullable Handle takeQuickly(long byteSize) {
    if (queues != null || pool.isWatched() || account.isAwaited()) {
      return null;
    }
    Handle handle = pool.layout.takeQuickly(byteSize);
    return handle == null || chargeOrWithdraw(handle, null, List.of()) == null ? handle : null;
  }

  private @Nullable Shortage chargeOrWithdraw(
      Handle handle, @Nullable String owner, List<Latecomers> passed) {
    boolean charged = false;
    try {
      Shortage shortage = charge(handle, owner, passed);
      charged = shortage == null;
      return shortage;
    } finally {
      if (!charged) {
        pool.withdraw(handle);
      }
    }
  }

  /// Returns a handle for a request that the pool alone had no room for, or throws the refusal.
  private Handle reclaimFor(Request request, Shortage shortage) {
    if (shortage.isFinal()
        || !(Credit.couldEase(shortage) || Reclaimers.anyFor(shortage.in(), pool))) {
      throw new Denial(this, request.byteSize(), shortage, null).exception();
    }
    Admission admission = new Admission(this, List.of(request), Urgency.NOW);
    Errand errand = admission::attempt;
    errand.runNow();
    return admission.handles().getFirst();
  }
}
