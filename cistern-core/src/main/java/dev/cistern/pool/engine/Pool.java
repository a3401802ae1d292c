package dev.cistern.pool.engine;

import dev.cistern.MemoryBuffer;
import dev.cistern.Request;
import dev.cistern.internal.Figures;
import dev.cistern.pool.backing.Upstream;
import dev.cistern.pool.buffer.Deallocator;
import dev.cistern.pool.buffer.EmptyBuffers;
import dev.cistern.pool.buffer.PendingFrees;
import dev.cistern.pool.buffer.PooledBuffer;
import dev.cistern.pool.diagnostics.AllocationTracker;
import dev.cistern.pool.diagnostics.Diagnostics;
import dev.cistern.pool.diagnostics.RefusalInjector;
import dev.cistern.pool.layout.DedicatedLayout;
import dev.cistern.pool.layout.GuardedLayout;
import dev.cistern.pool.layout.Layout;
import dev.cistern.pool.layout.LayoutFactory;
import dev.cistern.pool.layout.SlabCensus;
import dev.cistern.pool.layout.SlabLayout;
import dev.cistern.pool.layout.SlabState;
import dev.cistern.pool.limit.ByteCount;
import dev.cistern.pool.limit.LimitNode;
import dev.cistern.pool.limit.Quota;
import dev.cistern.pool.limit.WaitQueue;
import dev.cistern.pool.reclaim.Placer;
import dev.cistern.pool.reclaim.Reclaimers;
import dev.cistern.pool.reclaim.Scavenger;
import dev.cistern.spi.MemoryResource;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/// The parts of one pool, joined.
///
/// The accounting: `placed = live + pending`, and `held = placed + cached + padding`, where padding
/// is all that rounding and partly used pages or blocks add.
public final class Pool {
  public final Upstream upstream;
  final Deallocator deallocator;
  public final Layout layout;
  final Layout dedicated;
  public final EmptyBuffers empties;
  final PendingFrees pending;
  public final Placer placer;
  public final Reclaimers reclaimers;
  final RefusalInjector injector;
  public final AllocationTracker tracker;
  public final @Nullable SlabState slabState;

  private final Layout unguarded;
  private final Scavenger scavenger;
  private final WaitQueue line;
  private final PoolAllocator root;

  /// `idleNanos` is `Long.MAX_VALUE` if memory goes back only on request. `slabStateMemory` is only
  /// for a preallocated pool.
  public Pool(
      MemoryResource resource,
      LimitNode limit,
      LayoutFactory factory,
      long idleNanos,
      boolean preallocate,
      @Nullable MemoryResource slabStateMemory,
      Diagnostics diagnostics) {
    upstream = new Upstream(resource, limit, factory.blockRules);
    slabState = preallocate ? Preallocation.take(upstream, factory, slabStateMemory) : null;
    line = limit.waiters;
    Quota rootQuota = new Quota(limit.name(), limit.limitBytes(), null);
    tracker = new AllocationTracker(upstream.recorder, rootQuota, diagnostics.sampleEvery());
    deallocator = new Deallocator(upstream, rootQuota, tracker::freed);
    unguarded = factory.layoutFor(deallocator, slabState);
    layout = guardedIf(diagnostics, unguarded);
    dedicated =
        preallocate || unguarded instanceof DedicatedLayout
            ? layout
            : guardedIf(diagnostics, new DedicatedLayout(deallocator));
    empties = new EmptyBuffers(deallocator);
    pending = deallocator.pending;
    scavenger = new Scavenger(this, deallocator, layout, preallocate ? Scavenger.NEVER : idleNanos);
    placer = new Placer(upstream, layout, pending, scavenger);
    reclaimers = new Reclaimers(this, scavenger.growth);
    injector = new RefusalInjector(limit.name());
    root = new PoolAllocator(this, rootQuota);
    deallocator.releaseWith(scavenger);
    limit.join(scavenger);
    upstream.recorder.open(() -> figures(rootQuota));
  }

  public PoolAllocator root() {
    return root;
  }

  /// The root allocator's fast path. It need not ask whether the pool is closed or overdrawn,
  /// because caches are then suspended.
  public MemoryBuffer allocate(long byteSize) {
    PooledBuffer buffer = isWatched() ? null : layout.takeQuickly(byteSize);
    return tracker.allocated(buffer != null ? buffer : root.takeSlowly(byteSize, 1), 1).published();
  }

  /// Returns how each superblock is used, or null if the strategy is not slabs.
  public @Nullable SlabCensus slabCensus() {
    return unguarded instanceof SlabLayout slabs ? slabs.census() : null;
  }

  /// Returns where the slabs' state is, or 0 if they are not shared.
  public long slabStateAddress() {
    root.requireOpen();
    return slabState == null ? 0 : slabState.segment.address();
  }

  public long trim() {
    root.requireOpen();
    return scavenger.trim(Long.MAX_VALUE);
  }

  public void injectRefusal(long nth) {
    root.requireOpen();
    injector.arm(nth);
  }

  /// Tells whether requests must be looked at one by one, and so may not take the fast path.
  boolean isWatched() {
    return line.isAnyWaitingForMemory() || injector.isArmed();
  }

  /// Returns this pool, and each that it is stacked on.
  public List<Pool> withThoseBelow() {
    List<Pool> pools = new ArrayList<>(List.of(this));
    while (pools.getLast().upstream.resource instanceof PoolResource stacked) {
      pools.add(stacked.pool);
    }
    return pools;
  }

  /// Waits for the queues of closed buffers, and gives back all that is not live.
  void close() {
    upstream.recorder.close();
    scavenger.close();
    try {
      pending.awaitAll();
    } finally {
      deallocator.afterFree();
    }
  }

  Layout layoutFor(Request request) {
    return request.isDedicated() ? dedicated : layout;
  }

  public ByteCount live(Quota quota) {
    return quota.isRoot() ? placed().minus(pending.total()) : quota.live();
  }

  private Layout guardedIf(Diagnostics diagnostics, Layout plain) {
    return diagnostics.isDebugging() ? new GuardedLayout(deallocator, plain) : plain;
  }

  private ByteCount placed() {
    ByteCount placed = layout.placed().plus(empties.placed());
    return dedicated.equals(layout) ? placed : placed.plus(dedicated.placed());
  }

  public Figures figures(Quota quota) {
    ByteCount live = live(quota);
    long heldBytes = upstream.heldBytes();
    return new Figures(
        live.bytes(),
        live.buffers(),
        quota.limitBytes(),
        heldBytes,
        Math.max(heldBytes, upstream.peakHeldBytes()),
        layout.cachedBytes(),
        pending.total().bytes(),
        layout.pageBytes(),
        upstream.calls());
  }
}
