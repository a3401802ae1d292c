package dev.cistern.pool.engine;

import dev.cistern.Allocator;
import dev.cistern.MemoryBuffer;
import dev.cistern.Request;
import dev.cistern.spi.Block;
import dev.cistern.spi.DeviceQueue;
import dev.cistern.spi.MemoryResource;
import java.lang.ref.Reference;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/// An allocator, as a spill store needs it for a tier.
public final class Port {
  final PoolAllocator allocator;

  private Port(PoolAllocator allocator) {
    allocator.requireOpen();
    this.allocator = allocator;
  }

  /// For any allocator but a pool.
  public static Port of(Allocator allocator) {
    return new Port((PoolAllocator) allocator);
  }

  /// For the pool that gave `asResource`.
  public static Port ofPool(MemoryResource asResource) {
    return new Port(((PoolResource) asResource).pool.root());
  }

  /// Returns the queues whose work may touch a buffer.
  public static List<DeviceQueue> queuesOf(MemoryBuffer buffer) {
    Queues queues = ((Handle) buffer).owner().queues;
    return queues == null ? List.of() : queues.all();
  }

  /// Leaves the order of a buffer's device work to the caller: its copies and its close then wait
  /// for no queue.
  public static void unbind(MemoryBuffer buffer) {
    ((Handle) buffer).queues = null;
  }

  /// Returns the name that a buffer was allocated under, if any.
  public static @Nullable String ownerOf(MemoryBuffer buffer) {
    Payer payer = ((Handle) buffer).owner().payer;
    return payer == null ? null : payer.owner();
  }

  /// Returns null if the buffer's neighbours do not matter, as when its pages can go back.
  public static @Nullable Hole holeOf(MemoryBuffer buffer) {
    return ((Handle) buffer).home.holeOf((Handle) buffer);
  }

  /// Returns the range around a buffer that is of use to a request for `holeBytes` only once all of
  /// it is free, such as a page. Returns null if closing the buffer alone is of use.
  public static @Nullable Hole unitOf(MemoryBuffer buffer, long holeBytes) {
    return ((Handle) buffer).home.unitOf((Handle) buffer, holeBytes);
  }

  /// Returns the block that a [Hole] of this buffer would name.
  public static Block blockOf(MemoryBuffer buffer) {
    return ((Handle) buffer).poolBlock();
  }

  /// Tells whether one buffer can be copied straight to another. Neither is empty.
  public static boolean canCopy(MemoryBuffer source, MemoryBuffer target) {
    return Transfers.canCopy((Handle) source, (Handle) target);
  }

  /// Returns where a buffer starts, on the scale of a [Hole].
  public static long positionOf(MemoryBuffer buffer) {
    return ((Handle) buffer).position;
  }

  /// Tells whether a buffer, open or not, has this address.
  public static boolean startsAt(MemoryBuffer buffer, long address) {
    return ((Handle) buffer).pool().backend.hasAddresses && ((Handle) buffer).position == address;
  }

  /// Throws unless a buffer is an allocation's one open reference.
  public static void requireSoleOwner(MemoryBuffer buffer) {
    ((Handle) buffer).requireSoleOwner();
  }

  public void enrol(Evictor tier) {
    allocator.pool.reclaimers.add(allocator.account, tier);
    wake();
  }

  /// Also wakes every waiter here, since some may be the closed store's callers.
  public void withdraw(Evictor tier) {
    allocator.pool.reclaimers.remove(tier);
    allocator.account.wakeWaiters();
  }

  /// Tells whether a request without a deadline might pass a waiter.
  public boolean isAwaited() {
    return allocator.isAwaited();
  }

  /// Returns the denial if a waiter lets no more requests past.
  public @Nullable Denial yieldToWaiters(long byteSize) {
    Shortage barrier =
        Overtaking.barrier(allocator.waitersAhead(), byteSize, allocator.account.name());
    return barrier == null ? null : new Denial(allocator, byteSize, barrier, null);
  }

  /// Counts so many bytes against the waiters that this thread is passing, if there are any.
  public @Nullable Overtaking overtake(long byteSize) {
    List<Latecomers> passed = allocator.waitersAhead();
    return passed.isEmpty() ? null : new Overtaking(passed, byteSize);
  }

  /// Undoes [#unbind], for a buffer of this allocator.
  public void bind(MemoryBuffer buffer) {
    allocator.bind((Handle) buffer);
  }

  /// Tells whether two ports draw on the very same account.
  public boolean isSameAs(Port other) {
    return allocator.account.equals(other.allocator.account);
  }

  public MemoryResource resource() {
    return allocator.pool.backend.resource;
  }

  /// Returns the allocator's queue, if it is a view on one.
  public @Nullable DeviceQueue queue() {
    return allocator.queue();
  }

  public Admission admission(List<Request> requests, Urgency urgency) {
    return new Admission(allocator, requests, urgency);
  }

  /// Runs an errand in its turn until it succeeds. `whole` is the most that it could need here.
  public void await(List<Request> whole, Errand errand, Duration timeout)
      throws InterruptedException {
    new TimedRequest(allocator, admission(whole, Urgency.IN_TURN), errand).await(timeout);
  }

  /// Tells those who wait for room that something has become evictable.
  public void wake() {
    allocator.pool.backend.ledger.line.wake();
    allocator.account.wakeFirstWaiters();
  }

  /// Tells whether a buffer came from this allocator, or from a child or a view of it.
  public boolean isSourceOf(MemoryBuffer buffer) {
    Handle handle = (Handle) buffer;
    Pool pool = handle.pool();
    Account account = handle.payer == null ? pool.root().account : handle.payer.account();
    return account.isWithin(allocator.account);
  }

  /// Closes a buffer of which this is the source, and returns a new one with the same memory, which
  /// counts as this allocator's own and as `owner`'s.
  public MemoryBuffer takeOver(MemoryBuffer buffer, String owner) {
    Handle heir = ((Handle) buffer).bequeath();
    try {
      allocator.pool.observer.freed(heir);
    } finally {
      // Or it could be collected first, and be reported as dropped.
      Reference.reachabilityFence(buffer);
    }
    if (heir.payer != null) {
      heir.payer.refundBelow(allocator.account, heir.byteSize());
    }
    allocator.account.attribute(heir, owner);
    return allocator.pool.observer.allocated(heir, 1).published();
  }
}
