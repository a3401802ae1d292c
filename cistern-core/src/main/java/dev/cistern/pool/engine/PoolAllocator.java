package dev.cistern.pool.engine;

import dev.cistern.Allocator;
import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryBuffers;
import dev.cistern.Request;
import dev.cistern.Stats;
import dev.cistern.internal.Bytes;
import dev.cistern.internal.Cleanup;
import dev.cistern.internal.Results;
import dev.cistern.pool.buffer.BufferList;
import dev.cistern.pool.buffer.PooledBuffer;
import dev.cistern.pool.buffer.Queues;
import dev.cistern.pool.buffer.Transfers;
import dev.cistern.pool.layout.Layout;
import dev.cistern.pool.limit.BargingGuard;
import dev.cistern.pool.limit.BargingTicket;
import dev.cistern.pool.limit.ByteCount;
import dev.cistern.pool.limit.Constraint;
import dev.cistern.pool.limit.LimitNode;
import dev.cistern.pool.limit.ParentGrant;
import dev.cistern.pool.limit.Quota;
import dev.cistern.pool.limit.Shortage;
import dev.cistern.pool.limit.TopOwners;
import dev.cistern.pool.reclaim.Effort;
import dev.cistern.pool.reclaim.Errand;
import dev.cistern.pool.reclaim.Reclaimers;
import dev.cistern.pool.reclaim.Refusal;
import dev.cistern.pool.reclaim.TimedRequest;
import dev.cistern.pool.reclaim.Urgency;
import dev.cistern.spi.DeviceQueue;
import dev.cistern.spi.Reclaimer;
import java.lang.foreign.Arena;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/// A way into a pool: a quota, and perhaps a queue.
///
/// A buffer is placed first and charged to its quotas second. The other order would let a request
/// that the pool then refuses take, for a while, the quota of one that fits.
public final class PoolAllocator implements Allocator {
  private static final int SITES_IN_A_LEAK = 5;
  private static final int SITES_IN_A_DUMP = 100;

  public final Pool pool;
  public final Quota quota;
  private final @Nullable Queues queues;

  /// Only a view has this: it is closed by itself, and its quota stays open.
  private final @Nullable AtomicBoolean viewClosed;

  PoolAllocator(Pool pool, Quota quota) {
    this(pool, quota, null, null);
  }

  private PoolAllocator(
      Pool pool, Quota quota, @Nullable Queues queues, @Nullable AtomicBoolean viewClosed) {
    this.pool = pool;
    this.quota = quota;
    this.queues = queues;
    this.viewClosed = viewClosed;
  }

  @Override
  public MemoryBuffer allocate(long byteSize) {
    return takeObserved(byteSize, 1).published();
  }

  @Override
  public MemoryBuffer allocate(Request request) {
    PooledBuffer buffer;
    if (request.isDedicated() || request.owner().isPresent()) {
      buffer = newBuffer(request.byteSize());
      Shortage shortage = admit(buffer, request, Effort.FENCES);
      buffer = shortage == null ? buffer : reclaimFor(request, shortage);
    } else {
      buffer = take(request.byteSize(), request.byteAlignment());
    }
    return finish(buffer, request);
  }

  @Override
  public MemoryBuffer allocate(Request request, Duration timeout) throws InterruptedException {
    return allocateAll(List.of(request), timeout).getFirst();
  }

  @Override
  public MemoryBuffers allocateAll(List<Request> requests, Duration timeout)
      throws InterruptedException {
    Objects.requireNonNull(timeout);
    BatchAllocation admission = new BatchAllocation(this, requests, Urgency.IN_TURN);
    requireOpen();
    Refusal injected = admission.injected();
    if (injected != null) {
      throw injected.exception();
    }
    new TimedRequest(this, admission, admission::attempt).await(timeout);
    return new BufferList(admission.finish());
  }

  @Override
  public @Nullable MemoryBuffer tryAllocate(long byteSize) {
    PooledBuffer buffer = takeQuickly(byteSize);
    return buffer != null
        ? pool.tracker.allocated(buffer, 1).published()
        : trySlowly(Request.of(byteSize));
  }

  @Override
  public @Nullable MemoryBuffer tryAllocate(Request request) {
    boolean isPlain =
        !request.isDedicated()
            && request.owner().isEmpty()
            && request.byteAlignment() <= pool.upstream.defaultAlignment;
    PooledBuffer buffer = isPlain ? takeQuickly(request.byteSize()) : null;
    return buffer != null ? finish(buffer, request) : trySlowly(request);
  }

  @Override
  public Arena arena() {
    requireOpen();
    pool.upstream.requireHostAccess();
    return new PoolArena(this);
  }

  @Override
  public Allocator child(String name, long limitBytes) {
    Objects.requireNonNull(name);
    Bytes.requireNonNegative(limitBytes, "The limit");
    requireOpen();
    return new PoolAllocator(pool, quota.child(name, limitBytes), queues, null);
  }

  @Override
  public Allocator on(DeviceQueue queue) {
    Objects.requireNonNull(queue);
    requireOpen();
    return new PoolAllocator(pool, quota, Queues.on(queue), new AtomicBoolean());
  }

  @Override
  public void addReclaimer(Reclaimer reclaimer) {
    Objects.requireNonNull(reclaimer);
    requireOpen();
    pool.reclaimers.add(quota, reclaimer);
    quota.wakeFirstWaiters();
  }

  @Override
  public void removeReclaimer(Reclaimer reclaimer) {
    pool.reclaimers.remove(quota, Objects.requireNonNull(reclaimer));
  }

  @Override
  public Stats stats() {
    return Results.make(Stats.class, pool.figures(quota));
  }

  @Override
  public String dump() {
    return "%s: %s%s%s"
        .formatted(
            quota,
            stats(),
            TopOwners.lines(quota, pool.live(quota)),
            pool.tracker.samples.describe(quota, SITES_IN_A_DUMP));
  }

  @Override
  public void close() {
    if (viewClosed == null) {
      quota.close();
      pool.reclaimers.removeWithin(quota);
    } else if (viewClosed.getAndSet(true)) {
      throw new IllegalStateException("This view of the " + quota + " is already closed.");
    } else {
      Objects.requireNonNull(queues).retire();
      quota.wakeWaiters();
    }
    if (queues != null && queues.own() != null) {
      pool.pending.collect(queues.own());
    }
    if (viewClosed == null) {
      // A queue that fails must not hide a leak.
      Cleanup.<Runnable>forEach(List.of(this::closePool, this::reportLeaks), Runnable::run);
    }
  }

  @Override
  public String toString() {
    return queues == null ? quota.toString() : quota + " on " + queues.own();
  }

  public void requireOpen() {
    quota.requireOpen();
    if (viewClosed != null && viewClosed.get()) {
      throw new IllegalStateException("This view of the " + quota + " is closed.");
    }
  }

  PooledBuffer takeObserved(long byteSize, long byteAlignment) {
    return pool.tracker.allocated(take(byteSize, byteAlignment), byteAlignment);
  }

  /// Returns a placed and charged buffer, or throws the refusal.
  private PooledBuffer take(long byteSize, long byteAlignment) {
    PooledBuffer buffer =
        byteAlignment <= pool.upstream.defaultAlignment ? takeQuickly(byteSize) : null;
    return buffer != null ? buffer : takeSlowly(byteSize, byteAlignment);
  }

  PooledBuffer takeSlowly(long byteSize, long byteAlignment) {
    PooledBuffer buffer = newBuffer(byteSize);
    Shortage shortage = admit(buffer, byteAlignment, pool.layout, null, Effort.FENCES);
    return shortage == null
        ? buffer
        : reclaimFor(Request.of(byteSize).aligned(byteAlignment), shortage);
  }

  PooledBuffer newBuffer(long byteSize) {
    PooledBuffer buffer =
        new PooledBuffer(Bytes.requireNonNegative(byteSize, "The size"), pool.empties);
    bind(buffer);
    return buffer;
  }

  /// Places and charges a new buffer as `request` asks, all but the zeroing. It evicts nothing.
  @Nullable Shortage admit(PooledBuffer buffer, Request request, Effort effort) {
    String owner = request.owner().orElse(null);
    return admit(buffer, request.byteAlignment(), pool.layoutFor(request), owner, effort);
  }

  /// Places a new buffer, unless a quota plainly has no room for it.
  @Nullable Shortage place(PooledBuffer buffer, long byteAlignment, Layout in, Effort effort) {
    requireOpen();
    Shortage shortage = quota.shortageFor(buffer.byteSize());
    if (shortage != null) {
      return shortage;
    }
    if (buffer.byteSize() == 0) {
      pool.empties.place(buffer);
      return null;
    }
    return pool.placer.place(
        buffer, Math.max(byteAlignment, pool.upstream.defaultAlignment), in, effort);
  }

  /// Charges a placed buffer. Unless this returns null, the caller withdraws it.
  @Nullable Shortage charge(
      PooledBuffer buffer, @Nullable String owner, List<BargingGuard> passed) {
    Shortage shortage = quota.charge(buffer.byteSize());
    if (shortage == null && !quota.isRoot()) {
      buffer.charge = quota;
    }
    quota.requireOpen();
    if (shortage == null && owner != null) {
      buffer.charge = quota.attribute(buffer.byteSize(), owner);
    }
    if (shortage == null && !passed.isEmpty()) {
      buffer.charge = new BargingTicket(passed, buffer.byteSize()).attachTo(quota, buffer.charge);
    }
    return shortage;
  }

  /// Makes a buffer close as one of this allocator does.
  void bind(PooledBuffer buffer) {
    buffer.queues = queues;
  }

  @Nullable DeviceQueue queue() {
    return queues == null ? null : queues.own();
  }

  /// Returns all that a request here can run short of. A preallocated pool asks nothing more of its
  /// budgets.
  public List<Constraint> constraints() {
    List<Constraint> constraints = new ArrayList<>();
    for (Quota level = quota; level.parent != null; level = level.parent) {
      constraints.add(level);
    }
    for (LimitNode limit = pool.upstream.limit;
        limit != null;
        limit = pool.upstream.isPreallocated() ? null : limit.parent) {
      constraints.add(limit);
    }
    constraints.add(pool.upstream);
    return constraints;
  }

  /// Returns a count for each waiter whom a request without a deadline would pass.
  List<BargingGuard> waitersAhead() {
    return isAwaited() ? pool.upstream.limit.waiters.passedUnder(constraints()) : List.of();
  }

  boolean isAwaited() {
    return pool.upstream.limit.waiters.isAnyWaitingForMemory() || quota.isAwaited();
  }

  private @Nullable Shortage admit(
      PooledBuffer buffer, long byteAlignment, Layout in, @Nullable String owner, Effort effort) {
    requireOpen();
    List<BargingGuard> passed = waitersAhead();
    Shortage shortage = pool.injector.count();
    if (shortage == null) {
      shortage = BargingTicket.barrier(passed, buffer.byteSize(), quota.name());
    }
    if (shortage == null) {
      shortage = place(buffer, byteAlignment, in, effort);
    }
    return shortage != null ? shortage : chargeOrWithdraw(buffer, owner, passed);
  }

  private void closePool() {
    if (quota.isRoot()) {
      pool.close();
    }
  }

  private void reportLeaks() {
    ByteCount live = pool.live(quota);
    if (live.buffers() > 0) {
      throw new IllegalStateException(
          TopOwners.leakReport(quota, live)
              + pool.tracker.samples.describe(quota, SITES_IN_A_LEAK));
    }
  }

  private @Nullable MemoryBuffer trySlowly(Request request) {
    PooledBuffer buffer = newBuffer(request.byteSize());
    Shortage shortage = admit(buffer, request, Effort.OTHER_POOLS);
    if (shortage != null && ParentGrant.couldEase(shortage)) {
      return new BatchAllocation(this, List.of(request), Urgency.BACKGROUND).onCredit(shortage);
    }
    return shortage == null ? finish(buffer, request) : null;
  }

  private PooledBuffer finish(PooledBuffer buffer, Request request) {
    pool.tracker.allocated(buffer, request.byteAlignment());
    if (request.isZeroed()) {
      try {
        Transfers.zero(buffer);
      } catch (RuntimeException | Error fault) {
        buffer.freeMemory();
        throw fault;
      }
    }
    return buffer.published();
  }

  private @Nullable PooledBuffer takeQuickly(long byteSize) {
    if (queues != null || pool.isWatched() || quota.isAwaited()) {
      return null;
    }
    PooledBuffer buffer = pool.layout.takeQuickly(byteSize);
    return buffer == null || chargeOrWithdraw(buffer, null, List.of()) == null ? buffer : null;
  }

  private @Nullable Shortage chargeOrWithdraw(
      PooledBuffer buffer, @Nullable String owner, List<BargingGuard> passed) {
    boolean charged = false;
    try {
      Shortage shortage = charge(buffer, owner, passed);
      charged = shortage == null;
      return shortage;
    } finally {
      if (!charged) {
        pool.deallocator.withdraw(buffer);
      }
    }
  }

  /// Returns a buffer for a request that the pool alone had no room for, or throws the refusal.
  private PooledBuffer reclaimFor(Request request, Shortage shortage) {
    if (shortage.isFinal()
        || !(ParentGrant.couldEase(shortage) || Reclaimers.anyFor(shortage.in(), pool))) {
      throw new Refusal(this, request.byteSize(), shortage, null).exception();
    }
    BatchAllocation admission = new BatchAllocation(this, List.of(request), Urgency.NOW);
    Errand errand = admission::attempt;
    errand.runNow();
    return admission.buffers().getFirst();
  }
}
