package dev.cistern.pool.reclaim;

import dev.cistern.internal.Figures;
import dev.cistern.pool.backing.Upstream;
import dev.cistern.pool.buffer.Deallocator;
import dev.cistern.pool.buffer.PendingFrees;
import dev.cistern.pool.layout.Layout;
import dev.cistern.pool.limit.ByteCount;
import dev.cistern.pool.limit.Deadline;
import dev.cistern.pool.limit.LimitNode;
import dev.cistern.pool.limit.LimitPath;
import dev.cistern.pool.limit.Quota;
import dev.cistern.pool.limit.ShortageCounters;
import java.util.function.Supplier;

/// A pool as the [Arbitrator] sees it: what it holds, and the ways to get some of that back.
public final class Participant implements LimitNode.Member {
  public final Upstream upstream;
  public final Quota root;
  public final Layout layout;
  public final PendingFrees pending;
  public final Scavenger scavenger;
  public final Placer placer;
  public final Reclaimers reclaimers = new Reclaimers();

  private final LimitPath path;
  private final Supplier<ByteCount> placed;

  /// `placed` counts the buffers that are live or pending, in `layout` and beside it. `idleNanos`
  /// may be [Scavenger#NEVER].
  public Participant(
      Deallocator deallocator, Layout layout, Supplier<ByteCount> placed, long idleNanos) {
    this.layout = layout;
    this.placed = placed;
    upstream = deallocator.upstream;
    root = deallocator.root;
    pending = deallocator.pending;
    path = deallocator.path;
    scavenger = new Scavenger(deallocator, layout, idleNanos);
    placer = new Placer(upstream, layout, pending, scavenger);
    deallocator.releaseWith(scavenger);
  }

  @Override
  public LimitPath path() {
    return path;
  }

  public Requester requesterFor(Quota quota) {
    return new Requester(this, quota, upstream.limit, path);
  }

  public ByteCount live(Quota quota) {
    return quota.isRoot() ? placed().minus(pending.total()) : quota.live();
  }

  public Figures figures(Quota quota) {
    ByteCount live = live(quota);
    long heldBytes = upstream.heldBytes();
    ShortageCounters counters = quota.counters();
    return new Figures(
        live.bytes(),
        live.buffers(),
        quota.limitBytes(),
        heldBytes,
        Math.max(heldBytes, upstream.peakHeldBytes()),
        layout.cachedBytes(),
        pending.total().bytes(),
        layout.pageBytes(),
        upstream.calls(),
        counters.refusals.get(),
        counters.waits.get(),
        counters.waitedNanos.get(),
        counters.reclaimedBytes.get());
  }

  ByteCount placed() {
    return placed.get();
  }

  /// Returns what is live within a quota and cannot be evicted. The lock keeps a buffer from being
  /// seen as live before it is seen as evictable. If the deadline forbids waiting for it, its
  /// holder is in the backend and adds no buffer.
  long immovableBytes(Quota under, Deadline deadline) {
    boolean isLocked = upstream.growth.lock(deadline);
    try {
      long evictableBefore = reclaimers.evictableBytes(under);
      return live(under).bytes() - Math.max(evictableBefore, reclaimers.evictableBytes(under));
    } finally {
      if (isLocked) {
        upstream.growth.unlock();
      }
    }
  }
}
