package dev.cistern.pool.engine;

import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/// All that is tried before a request is refused, cheapest first:
///
/// 1. memory that is held and free, or was closed on the same queue;
/// 2. closed buffers whose queues have finished with them, and parts of larger ones on this queue;
/// 3. more from the backend;
/// 4. the caches, and idle memory given back to pay for other memory;
/// 5. the padding of live buffers;
/// 6. the unused memory of other pools under the same budget;
/// 7. closed buffers whose queues have not finished, by waiting for them.
///
/// After that come the spill stores, through a [Claim], and users' reclaimers, through an [Appeal].
final class Ladder {
  private final Backend backend;
  private final Layout layout;
  private final PendingFrees pending;
  private final Upkeep upkeep;

  /// While this is set, every request queues for the growth lock.
  private volatile boolean handingOver;

  Ladder(Backend backend, Layout layout, PendingFrees pending, Upkeep upkeep) {
    this.backend = backend;
    this.layout = layout;
    this.pending = pending;
    this.upkeep = upkeep;
  }

  /// Places a handle through `in`, which is the pool's layout or its dedicated one.
  @Nullable Shortage place(Handle handle, long byteAlignment, Layout in, Effort effort) {
    long byteSize = handle.byteSize();
    if (byteSize > Backend.LARGEST_REQUEST_BYTES - byteAlignment) {
      return backend.beyondAddresses(byteSize);
    }
    if (mayTakeHeld()
        && (pending.reuse(handle, byteAlignment, in) || in.takeHeld(handle, byteAlignment))) {
      return null;
    }
    long roundedBytes = in.roundedBytes(byteSize, byteAlignment);
    long leastHeldBytes = in.leastHeldBytes(roundedBytes, byteAlignment);
    Shortage hopeless = backend.hopelessFor(leastHeldBytes);
    if (hopeless == null) {
      hopeless = in.ruleAgainst(roundedBytes, roundedBytes);
    }
    if (hopeless != null) {
      return hopeless;
    }
    if (effort == Effort.OWN_POOL) {
      return growUnlessOverdrawn(handle, byteAlignment, in, leastHeldBytes);
    }
    pending.collect();
    if (!pending.isEmpty()
        && mayTakeHeld()
        && (in.takeHeld(handle, byteAlignment) || pending.carve(handle, byteAlignment, in))) {
      return null;
    }
    // Frees that come later are not waited for: a busy queue could keep the caller here for ever.
    long lastBatch = pending.lastBatch();
    Shortage shortage;
    do {
      shortage =
          backend.ledger.withRelief(
              () -> growUnlessOverdrawn(handle, byteAlignment, in, leastHeldBytes));
    } while (shortage != null
        && effort == Effort.FENCES
        && pending.awaitOldest(lastBatch, byteSize));
    return shortage;
  }

  /// Makes an attempt that places several handles, and withdraws them unless all fit. Every refusal
  /// is decided under the growth lock, so with that held nobody is refused on account of the part.
  @Nullable Shortage unseen(Supplier<@Nullable Shortage> attempt) {
    pending.collect();
    return backend.ledger.withRelief(
        () -> {
          upkeep.growth.lock();
          try {
            return attempt.get();
          } finally {
            upkeep.growth.unlock();
          }
        });
  }

  /// Closes some buffers and makes an attempt, and lets no other request in between.
  @Nullable Shortage alone(Runnable free, Supplier<@Nullable Shortage> attempt) {
    upkeep.growth.lock();
    try {
      handingOver = true;
      layout.suspendCaches();
      try {
        free.run();
        pending.collect();
        return attempt.get();
      } finally {
        layout.resumeCaches();
      }
    } finally {
      handingOver = false;
      upkeep.growth.unlock();
    }
  }

  private boolean mayTakeHeld() {
    return !upkeep.isShedding() && !handingOver;
  }

  private @Nullable Shortage growUnlessOverdrawn(
      Handle handle, long byteAlignment, Layout in, long leastHeldBytes) {
    if (upkeep.isShedding()) {
      upkeep.settle();
      Shortage shortage = backend.ledger.shortageFor(leastHeldBytes);
      if (shortage != null && backend.ledger.shortageFor(0) != null) {
        return shortage;
      }
    }
    upkeep.growth.lock();
    try {
      return in.growAndTake(handle, byteAlignment, _ -> false) == null
          ? null
          : growUnderPressure(handle, byteAlignment, in);
    } finally {
      upkeep.growth.unlock();
      upkeep.watch();
    }
  }

  /// Caches stay suspended throughout, or other threads could fill them again and cause a refusal
  /// while memory lay unused.
  private @Nullable Shortage growUnderPressure(Handle handle, long byteAlignment, Layout in) {
    layout.suspendCaches();
    try {
      backend.retryStrandedQuietly();
      Shortage shortage = in.growAndTake(handle, byteAlignment, layout::release);
      return shortage != null && layout.trimPadding()
          ? in.growAndTake(handle, byteAlignment, layout::release)
          : shortage;
    } finally {
      layout.resumeCaches();
    }
  }
}
