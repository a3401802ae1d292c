package dev.cistern.pool.engine;

import dev.cistern.MemoryBuffer;
import dev.cistern.Request;
import dev.cistern.internal.Bytes;
import dev.cistern.internal.Cleanup;
import dev.cistern.pool.backing.Upstream;
import dev.cistern.pool.buffer.PooledBuffer;
import dev.cistern.pool.buffer.Transfers;
import dev.cistern.pool.layout.Layout;
import dev.cistern.pool.limit.BargingGuard;
import dev.cistern.pool.limit.BargingTicket;
import dev.cistern.pool.limit.ParentGrant;
import dev.cistern.pool.limit.Quota;
import dev.cistern.pool.limit.Shortage;
import dev.cistern.pool.reclaim.Claim;
import dev.cistern.pool.reclaim.Effort;
import dev.cistern.pool.reclaim.Refusal;
import dev.cistern.pool.reclaim.Urgency;
import java.util.ArrayList;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/// Places and charges some buffers, all or none, and evicts for them if need be. It zeroes nothing.
public final class BatchAllocation {
  private final PoolAllocator allocator;
  private final Pool pool;
  private final List<Request> requests;
  private final Urgency urgency;
  private final long totalBytes;
  private final List<PooledBuffer> placed;

  private @Nullable Consumer<List<MemoryBuffer>> keeper;
  private long unplacedBytes;

  BatchAllocation(PoolAllocator allocator, List<Request> requests, Urgency urgency) {
    this.allocator = allocator;
    this.requests = List.copyOf(requests);
    this.urgency = urgency;
    pool = allocator.pool;
    long bytes = 0;
    for (Request request : this.requests) {
      bytes = Bytes.saturatedSum(bytes, request.byteSize());
    }
    totalBytes = bytes;
    placed = new ArrayList<>(this.requests.size());
  }

  /// Returns the denial if these could not fit even in an empty pool.
  public @Nullable Refusal hopeless() {
    return deny(hopelessShortage(), null);
  }

  /// Counts this as one request of a caller's, and returns the denial if a test ordered one.
  public @Nullable Refusal injected() {
    return deny(pool.injector.count(), null);
  }

  /// Makes the attempt for a spill store. `keeper` gets the buffers under the growth lock, so that
  /// no other request is refused on their quota before the store knows that it has them.
  public @Nullable Refusal attempt(Consumer<List<MemoryBuffer>> keeper, @Nullable Claim outer)
      throws InterruptedException {
    this.keeper = keeper;
    Refusal denial = press(outer);
    if (denial == null) {
      observe();
    }
    return denial;
  }

  @Nullable Refusal attempt() throws InterruptedException {
    return press(null);
  }

  /// Places the one request if an outside parent makes up for `met`. It evicts nothing.
  @Nullable MemoryBuffer onCredit(Shortage met) {
    return ParentGrant.borrowOrCancel(met, new Placing(), urgency) == null
        ? finish().getFirst()
        : null;
  }

  public long totalBytes() {
    return totalBytes;
  }

  /// Returns the buffers of the attempt that succeeded.
  List<PooledBuffer> buffers() {
    return placed;
  }

  /// Zeroes those buffers that ask for it, and gives all of them out.
  List<MemoryBuffer> finish() {
    observe();
    try {
      for (int index = 0; index < placed.size(); index++) {
        if (requests.get(index).isZeroed()) {
          Transfers.zero(placed.get(index));
        }
      }
      return published();
    } catch (RuntimeException | Error fault) {
      Cleanup.forEach(placed, PooledBuffer::freeMemory);
      throw fault;
    }
  }

  private void observe() {
    for (int index = 0; index < placed.size(); index++) {
      pool.tracker.allocated(placed.get(index), requests.get(index).byteAlignment());
    }
  }

  private List<MemoryBuffer> published() {
    placed.forEach(PooledBuffer::published);
    return List.copyOf(placed);
  }

  private @Nullable Refusal press(@Nullable Claim outer) throws InterruptedException {
    Claim claim = new Claim(pool, totalBytes, new Placing(), urgency, outer);
    try {
      return deny(claim.press(), claim.obstacle());
    } catch (RuntimeException | Error fault) {
      // An eviction goes on after the request is placed. A keeper has its buffers by then.
      if (keeper == null && !placed.isEmpty()) {
        withdrawAll();
        pool.deallocator.afterFree();
      }
      throw fault;
    }
  }

  private final class Placing implements Claim.Attempt {
    @Override
    public @Nullable Shortage make() {
      long lastBatch = pool.pending.lastBatch();
      Shortage shortage;
      do {
        shortage =
            requests.size() == 1 && keeper == null
                ? admit(Effort.OTHER_POOLS)
                : pool.placer.placeAtomically(() -> admit(Effort.OWN_POOL));
      } while (shortage != null
          && urgency == Urgency.NOW
          && !shortage.isFinal()
          && !(shortage.in() instanceof Quota)
          && pool.pending.awaitOldest(lastBatch, totalBytes));
      return shortage;
    }

    @Override
    public @Nullable Shortage makeAfter(Pool in, Runnable free) {
      if (!in.equals(pool)) {
        return Claim.Attempt.super.makeAfter(in, free);
      }
      return pool.placer.freeThenPlace(free, () -> admit(Effort.OWN_POOL)) == null ? null : make();
    }

    @Override
    public long unplacedBytes() {
      return unplacedBytes;
    }
  }

  private @Nullable Shortage admit(Effort effort) {
    allocator.requireOpen();
    List<BargingGuard> passed = urgency == Urgency.IN_TURN ? List.of() : allocator.waitersAhead();
    Shortage shortage = BargingTicket.barrier(passed, totalBytes, allocator.quota.name());
    if (shortage == null) {
      shortage = allocator.quota.shortageFor(totalBytes);
    }
    if (shortage != null) {
      return shortage;
    }
    boolean admitted = false;
    try {
      shortage = placeAll(effort);
      // A store's buffer is in a waiter's way only while it is leased.
      List<BargingGuard> hindered = keeper == null ? passed : List.of();
      for (int index = 0; shortage == null && index < requests.size(); index++) {
        String owner = requests.get(index).owner().orElse(null);
        shortage = allocator.charge(placed.get(index), owner, hindered);
      }
      if (shortage == null && keeper != null) {
        keeper.accept(published());
      }
      admitted = shortage == null;
      return shortage;
    } finally {
      if (!admitted) {
        withdrawAll();
      }
    }
  }

  private @Nullable Shortage placeAll(Effort effort) {
    long laterBytes = totalBytes;
    for (Request request : requests) {
      PooledBuffer buffer = allocator.newBuffer(request.byteSize());
      Layout in = pool.layoutFor(request);
      Shortage shortage = allocator.place(buffer, request.byteAlignment(), in, effort);
      laterBytes -= request.byteSize();
      if (shortage != null) {
        unplacedBytes = in.equals(pool.layout) ? request.byteSize() : 0;
        long missingBytes = Bytes.saturatedSum(shortage.missingBytes(), laterBytes);
        return new Shortage(shortage.in(), missingBytes, shortage.isHopeless());
      }
      placed.add(buffer);
    }
    return null;
  }

  /// Wakes nobody: nothing is freed that was not free before.
  private void withdrawAll() {
    try {
      Cleanup.forEach(placed, pool.deallocator::withdraw);
    } finally {
      placed.clear();
    }
  }

  private @Nullable Shortage hopelessShortage() {
    Shortage overQuota = allocator.quota.shortageFor(totalBytes);
    if (overQuota != null && overQuota.isHopeless()) {
      return overQuota;
    }
    if (totalBytes > Upstream.LARGEST_REQUEST_BYTES) {
      return pool.upstream.beyondAddresses(totalBytes);
    }
    long heldBytes = 0;
    for (Layout in : Set.copyOf(List.of(pool.layout, pool.dedicated))) {
      long alignment = pool.upstream.defaultAlignment;
      LongSummaryStatistics rounded =
          requests.stream()
              .filter(request -> request.byteSize() > 0 && in.equals(pool.layoutFor(request)))
              .mapToLong(request -> in.roundedBytes(request.byteSize(), alignment))
              .summaryStatistics();
      if (rounded.getCount() > 0) {
        Shortage forbidden = in.ruleAgainst(rounded.getMax(), rounded.getSum());
        if (forbidden != null) {
          return forbidden;
        }
        heldBytes += in.minHeldBytes(rounded.getSum(), alignment);
      }
    }
    return pool.upstream.hopelessFor(heldBytes);
  }

  private @Nullable Refusal deny(@Nullable Shortage shortage, @Nullable RuntimeException obstacle) {
    return shortage == null ? null : new Refusal(allocator, totalBytes, shortage, obstacle);
  }
}
