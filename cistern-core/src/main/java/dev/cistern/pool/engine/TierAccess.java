package dev.cistern.pool.engine;

import dev.cistern.Allocator;
import dev.cistern.MemoryBuffer;
import dev.cistern.Request;
import dev.cistern.pool.backing.Hole;
import dev.cistern.pool.buffer.PooledBuffer;
import dev.cistern.pool.buffer.Queues;
import dev.cistern.pool.buffer.Transfers;
import dev.cistern.pool.limit.BargingGuard;
import dev.cistern.pool.limit.BargingTicket;
import dev.cistern.pool.limit.Charge;
import dev.cistern.pool.limit.Shortage;
import dev.cistern.pool.reclaim.Errand;
import dev.cistern.pool.reclaim.Evictor;
import dev.cistern.pool.reclaim.Refusal;
import dev.cistern.pool.reclaim.TimedRequest;
import dev.cistern.pool.reclaim.Urgency;
import dev.cistern.spi.Block;
import dev.cistern.spi.DeviceQueue;
import dev.cistern.spi.MemoryResource;
import java.lang.ref.Reference;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/// An allocator, as a spill store needs it for a tier.
public final class TierAccess {
  public final PoolAllocator allocator;

  private TierAccess(PoolAllocator allocator) {
    allocator.requireOpen();
    this.allocator = allocator;
  }

  /// For any allocator but a pool.
  public static TierAccess of(Allocator allocator) {
    return new TierAccess((PoolAllocator) allocator);
  }

  /// For the pool that gave `asResource`.
  public static TierAccess ofPool(MemoryResource asResource) {
    return new TierAccess(((PoolResource) asResource).pool.root());
  }

  /// Returns the queues whose work may touch a buffer.
  public static List<DeviceQueue> queuesOf(MemoryBuffer buffer) {
    Queues queues = ((PooledBuffer) buffer).owner().queues;
    return queues == null ? List.of() : queues.all();
  }

  /// Leaves the order of a buffer's device work to the caller: its copies and its close then wait
  /// for no queue.
  public static void unbind(MemoryBuffer buffer) {
    ((PooledBuffer) buffer).queues = null;
  }

  /// Returns the name that a buffer was allocated under, if any.
  public static @Nullable String ownerOf(MemoryBuffer buffer) {
    Charge charge = ((PooledBuffer) buffer).owner().charge;
    return charge == null ? null : charge.owner();
  }

  /// Returns null if the buffer's neighbours do not matter, as when its pages can go back.
  public static @Nullable Hole holeOf(MemoryBuffer buffer) {
    return ((PooledBuffer) buffer).origin.holeOf((PooledBuffer) buffer);
  }

  /// Returns the range around a buffer that is of use to a request for `holeBytes` only once all of
  /// it is free, such as a page. Returns null if closing the buffer alone is of use.
  public static @Nullable Hole unitOf(MemoryBuffer buffer, long holeBytes) {
    return ((PooledBuffer) buffer).origin.unitOf((PooledBuffer) buffer, holeBytes);
  }

  /// Returns the block that a [Hole] of this buffer would name.
  public static Block blockOf(MemoryBuffer buffer) {
    return ((PooledBuffer) buffer).poolBlock();
  }

  /// Tells whether one buffer can be copied straight to another. Neither is empty.
  public static boolean canCopy(MemoryBuffer source, MemoryBuffer target) {
    return Transfers.canCopy((PooledBuffer) source, (PooledBuffer) target);
  }

  /// Returns where a buffer starts, on the scale of a [Hole].
  public static long positionOf(MemoryBuffer buffer) {
    return ((PooledBuffer) buffer).position;
  }

  /// Tells whether a buffer, open or not, has this address.
  public static boolean startsAt(MemoryBuffer buffer, long address) {
    return ((PooledBuffer) buffer).deallocator().upstream.hasAddresses
        && ((PooledBuffer) buffer).position == address;
  }

  /// Throws unless a buffer is an allocation's one open reference.
  public static void requireSoleOwner(MemoryBuffer buffer) {
    ((PooledBuffer) buffer).requireSoleOwner();
  }

  public void register(Evictor tier) {
    allocator.pool.reclaimers.add(allocator.quota, tier);
    wake();
  }

  /// Also wakes every waiter here, since some may be the closed store's callers.
  public void withdraw(Evictor tier) {
    allocator.pool.reclaimers.remove(tier);
    allocator.quota.wakeWaiters();
  }

  /// Tells whether a request without a deadline might pass a waiter.
  public boolean isAwaited() {
    return allocator.isAwaited();
  }

  /// Returns the denial if a waiter lets no more requests past.
  public @Nullable Refusal yieldToWaiters(long byteSize) {
    Shortage barrier =
        BargingTicket.barrier(allocator.waitersAhead(), byteSize, allocator.quota.name());
    return barrier == null ? null : new Refusal(allocator, byteSize, barrier, null);
  }

  /// Counts so many bytes against the waiters that this thread is passing, if there are any.
  public @Nullable BargingTicket overtake(long byteSize) {
    List<BargingGuard> passed = allocator.waitersAhead();
    return passed.isEmpty() ? null : new BargingTicket(passed, byteSize);
  }

  /// Undoes [#unbind], for a buffer of this allocator.
  public void bind(MemoryBuffer buffer) {
    allocator.bind((PooledBuffer) buffer);
  }

  /// Tells whether two ports draw on the very same quota.
  public boolean isSameAs(TierAccess other) {
    return allocator.quota.equals(other.allocator.quota);
  }

  public MemoryResource resource() {
    return allocator.pool.upstream.resource;
  }

  /// Returns the allocator's queue, if it is a view on one.
  public @Nullable DeviceQueue queue() {
    return allocator.queue();
  }

  public BatchAllocation admission(List<Request> requests, Urgency urgency) {
    return new BatchAllocation(allocator, requests, urgency);
  }

  /// Runs an errand in its turn until it succeeds. `whole` is the most that it could need here.
  public void await(List<Request> whole, Errand errand, Duration timeout)
      throws InterruptedException {
    new TimedRequest(allocator, admission(whole, Urgency.IN_TURN), errand).await(timeout);
  }

  /// Tells those who wait for room that something has become evictable.
  public void wake() {
    allocator.pool.upstream.limit.waiters.wake();
    allocator.quota.wakeFirstWaiters();
  }

  /// Tells whether a buffer came from this allocator, or from a child or a view of it.
  public boolean isSourceOf(MemoryBuffer buffer) {
    PooledBuffer pooled = (PooledBuffer) buffer;
    return pooled.charge == null
        ? allocator.quota.isRoot() && pooled.deallocator().equals(allocator.pool.deallocator)
        : pooled.charge.quota().isWithin(allocator.quota);
  }

  /// Closes a buffer of which this is the source, and returns a new one with the same memory, which
  /// counts as this allocator's own and as `owner`'s.
  public MemoryBuffer takeOver(MemoryBuffer buffer, String owner) {
    PooledBuffer successor = ((PooledBuffer) buffer).transferOwnership();
    try {
      allocator.pool.tracker.freed(successor);
    } finally {
      // Or it could be collected first, and be reported as dropped.
      Reference.reachabilityFence(buffer);
    }
    if (successor.charge != null) {
      successor.charge.refundBelow(allocator.quota, successor.byteSize());
    }
    successor.charge = allocator.quota.attribute(successor.byteSize(), owner);
    return allocator.pool.tracker.allocated(successor, 1).published();
  }
}
