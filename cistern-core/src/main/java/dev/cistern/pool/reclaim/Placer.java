package dev.cistern.pool.reclaim;

import dev.cistern.pool.backing.Upstream;
import dev.cistern.pool.buffer.PendingFrees;
import dev.cistern.pool.buffer.PooledBuffer;
import dev.cistern.pool.layout.DedicatedLayout;
import dev.cistern.pool.layout.Layout;
import dev.cistern.pool.limit.Shortage;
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
public final class Placer {
  private final Upstream upstream;
  private final Layout layout;
  private final PendingFrees pending;
  private final Scavenger scavenger;

  /// While this is set, every request queues for the growth lock.
  private volatile boolean handingOver;

  public Placer(Upstream upstream, Layout layout, PendingFrees pending, Scavenger scavenger) {
    this.upstream = upstream;
    this.layout = layout;
    this.pending = pending;
    this.scavenger = scavenger;
  }

  /// Places a buffer through `in`, which is the pool's layout or its dedicated one.
  public @Nullable Shortage place(
      PooledBuffer buffer, long byteAlignment, Layout in, Effort effort) {
    long byteSize = buffer.byteSize();
    if (byteSize > Upstream.LARGEST_REQUEST_BYTES - byteAlignment) {
      return upstream.beyondAddresses(byteSize);
    }
    boolean mayShare = !(in instanceof DedicatedLayout);
    if (mayTakeHeld()
        && ((mayShare && pending.reuse(buffer, byteAlignment))
            || in.takeHeld(buffer, byteAlignment))) {
      return null;
    }
    long roundedBytes = in.roundedBytes(byteSize, byteAlignment);
    long minHeldBytes = in.minHeldBytes(roundedBytes, byteAlignment);
    Shortage hopeless = upstream.hopelessFor(minHeldBytes);
    if (hopeless == null) {
      hopeless = in.ruleAgainst(roundedBytes, roundedBytes);
    }
    if (hopeless != null) {
      return hopeless;
    }
    if (effort == Effort.OWN_POOL) {
      return growUnlessOverdrawn(buffer, byteAlignment, in, minHeldBytes);
    }
    pending.collect();
    if (!pending.isEmpty()
        && mayTakeHeld()
        && (in.takeHeld(buffer, byteAlignment)
            || (mayShare && pending.carve(buffer, byteAlignment)))) {
      return null;
    }
    // Frees that come later are not waited for: a busy queue could keep the caller here for ever.
    long lastBatch = pending.lastBatch();
    Shortage shortage;
    do {
      shortage =
          upstream.limit.withRelief(
              () -> growUnlessOverdrawn(buffer, byteAlignment, in, minHeldBytes));
    } while (shortage != null
        && effort == Effort.FENCES
        && pending.awaitOldest(lastBatch, byteSize));
    return shortage;
  }

  /// Makes an attempt that places several buffers, and withdraws them unless all fit. Every refusal
  /// is decided under the growth lock, so with that held nobody is refused on quota of the part.
  public @Nullable Shortage placeAtomically(Supplier<@Nullable Shortage> attempt) {
    pending.collect();
    return upstream.limit.withRelief(
        () -> {
          scavenger.growth.lock();
          try {
            return attempt.get();
          } finally {
            scavenger.growth.unlock();
          }
        });
  }

  /// Closes some buffers and makes an attempt, and lets no other request in between.
  public @Nullable Shortage freeThenPlace(Runnable free, Supplier<@Nullable Shortage> attempt) {
    scavenger.growth.lock();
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
      scavenger.growth.unlock();
    }
  }

  private boolean mayTakeHeld() {
    return !scavenger.isShedding() && !handingOver;
  }

  private @Nullable Shortage growUnlessOverdrawn(
      PooledBuffer buffer, long byteAlignment, Layout in, long minHeldBytes) {
    if (scavenger.isShedding()) {
      scavenger.settle();
      Shortage shortage = upstream.limit.shortageFor(minHeldBytes);
      if (shortage != null && upstream.limit.shortageFor(0) != null) {
        return shortage;
      }
    }
    scavenger.growth.lock();
    try {
      return in.growAndTake(buffer, byteAlignment, _ -> false) == null
          ? null
          : growUnderPressure(buffer, byteAlignment, in);
    } finally {
      scavenger.growth.unlock();
      scavenger.watch();
    }
  }

  /// Caches stay suspended throughout, or other threads could fill them again and cause a refusal
  /// while memory lay unused.
  private @Nullable Shortage growUnderPressure(PooledBuffer buffer, long byteAlignment, Layout in) {
    layout.suspendCaches();
    try {
      upstream.retryFailedFreesQuietly();
      Shortage shortage = in.growAndTake(buffer, byteAlignment, layout::release);
      return shortage != null && layout.trimPadding()
          ? in.growAndTake(buffer, byteAlignment, layout::release)
          : shortage;
    } finally {
      layout.resumeCaches();
    }
  }
}
