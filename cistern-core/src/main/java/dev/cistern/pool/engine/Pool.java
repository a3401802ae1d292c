package dev.cistern.pool.engine;

import dev.cistern.MemoryBuffer;
import dev.cistern.Request;
import dev.cistern.internal.Figures;
import dev.cistern.spi.MemoryResource;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/// The parts of one pool, joined.
///
/// The accounting: `placed = live + pending`, and `held = placed + cached + padding`, where padding
/// is all that rounding and partly used pages or blocks add.
public final class Pool {
  final Backend backend;
  final Layout layout;
  final Layout dedicated;
  final EmptyBuffers empties;
  final PendingFrees pending;
  final Ladder ladder;
  final Reclaimers reclaimers;
  final Injection injection;
  final Observer observer;
  final @Nullable SlabState slabState;

  private final Layout unguarded;
  private final Upkeep upkeep;
  private final WaitingLine line;
  private final PoolAllocator root;

  /// `idleNanos` is `Long.MAX_VALUE` if memory goes back only on request. `slabStateMemory` is only
  /// for a preallocated pool.
  public Pool(
      MemoryResource resource,
      Ledger ledger,
      Scheme scheme,
      long idleNanos,
      boolean preallocate,
      @Nullable MemoryResource slabStateMemory,
      Diagnostics diagnostics) {
    backend = new Backend(resource, ledger, scheme.blockRules);
    slabState = preallocate ? Preallocation.take(backend, scheme, slabStateMemory) : null;
    line = ledger.line;
    unguarded = scheme.layoutFor(this);
    layout = guardedIf(diagnostics, unguarded);
    dedicated =
        preallocate || unguarded instanceof DedicatedLayout
            ? layout
            : guardedIf(diagnostics, new DedicatedLayout(this));
    empties = new EmptyBuffers(this);
    pending = new PendingFrees(backend);
    upkeep = new Upkeep(this, backend, layout, pending, preallocate ? Upkeep.NEVER : idleNanos);
    ladder = new Ladder(backend, layout, pending, upkeep);
    reclaimers = new Reclaimers(this, upkeep.growth);
    injection = new Injection(ledger.name());
    root = new PoolAllocator(this, new Account(ledger.name(), ledger.limitBytes(), null));
    observer = new Observer(backend.recorder, root.account, diagnostics.sampleEvery());
    ledger.join(upkeep);
    Recorder.enrol(this);
  }

  public PoolAllocator root() {
    return root;
  }

  /// The root allocator's fast path. It need not ask whether the pool is closed or overdrawn,
  /// because caches are then suspended.
  public MemoryBuffer allocate(long byteSize) {
    Handle handle = isWatched() ? null : layout.takeQuickly(byteSize);
    return observer
        .allocated(handle != null ? handle : root.takeSlowly(byteSize, 1), 1)
        .published();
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
    return upkeep.trim(Long.MAX_VALUE);
  }

  public void injectRefusal(long nth) {
    root.requireOpen();
    injection.arm(nth);
  }

  /// Tells whether requests must be looked at one by one, and so may not take the fast path.
  boolean isWatched() {
    return line.isAnyWaitingForMemory() || injection.isArmed();
  }

  void giveBack(long wantedBytes) {
    upkeep.trim(wantedBytes);
  }

  /// Returns this pool, and each that it is stacked on.
  List<Pool> withThoseBelow() {
    List<Pool> pools = new ArrayList<>(List.of(this));
    while (pools.getLast().backend.resource instanceof PoolResource stacked) {
      pools.add(stacked.pool);
    }
    return pools;
  }

  void afterFree() {
    if (upkeep.isShedding()) {
      upkeep.settle();
    }
    line.wake();
  }

  void freeInOrder(Handle handle, Queues queues) {
    try {
      pending.add(handle, queues);
    } finally {
      afterFree();
    }
  }

  /// Undoes the placing and charging of a handle that was never given out, and wakes nobody.
  void withdraw(Handle handle) {
    handle.refund();
    // Device memory may have come from a closed buffer that its queue is still using.
    if (handle.queues != null && handle.byteSize() > 0 && !backend.isHostAccessible) {
      pending.add(handle, handle.queues);
    } else {
      handle.home.takeBack(handle);
    }
    if (upkeep.isShedding()) {
      upkeep.settle();
    }
  }

  /// Waits for the queues of closed buffers, and gives back all that is not live.
  void close() {
    Recorder.dismiss(this);
    upkeep.close();
    try {
      pending.awaitAll();
    } finally {
      afterFree();
    }
  }

  Layout layoutFor(Request request) {
    return request.isDedicated() ? dedicated : layout;
  }

  Tally live(Account account) {
    return account.isRoot() ? placed().minus(pending.tally()) : account.live();
  }

  private Layout guardedIf(Diagnostics diagnostics, Layout plain) {
    return diagnostics.isDebugging() ? new GuardedLayout(this, plain) : plain;
  }

  private Tally placed() {
    Tally placed = layout.placed().plus(empties.placed());
    return dedicated.equals(layout) ? placed : placed.plus(dedicated.placed());
  }

  Figures figures(Account account) {
    Tally live = live(account);
    long heldBytes = backend.heldBytes();
    return new Figures(
        live.bytes(),
        live.buffers(),
        account.limitBytes(),
        heldBytes,
        Math.max(heldBytes, backend.peakHeldBytes()),
        layout.cachedBytes(),
        pending.tally().bytes(),
        layout.pageBytes(),
        backend.calls());
  }
}
