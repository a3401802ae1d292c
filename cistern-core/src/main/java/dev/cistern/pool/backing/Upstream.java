package dev.cistern.pool.backing;

import dev.cistern.MemoryExhaustedException;
import dev.cistern.internal.BlockOwner;
import dev.cistern.internal.Bytes;
import dev.cistern.internal.Cleanup;
import dev.cistern.internal.UnscopedMemory;
import dev.cistern.pool.jfr.Recorder;
import dev.cistern.pool.limit.LimitNode;
import dev.cistern.pool.limit.LimitPath;
import dev.cistern.pool.limit.QueuedConstraint;
import dev.cistern.pool.limit.Rule;
import dev.cistern.pool.limit.Shortage;
import dev.cistern.spi.Block;
import dev.cistern.spi.MemoryResource;
import dev.cistern.spi.VirtualMemory;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/// A pool's only way to take memory from its resource, or return it.
///
/// Bytes are charged before they are taken and refunded after they are returned, so the limit is
/// never below the truth, whichever call fails.
public final class Upstream extends QueuedConstraint {

  /// Where blocks count from if they have no addresses. It is negative, so a position that is not
  /// is known to be a real address.
  public static final long NO_ADDRESS = Long.MIN_VALUE;

  /// A block, its source, the size that was asked for, and what it was charged.
  public record Grant(Block block, MemoryResource source, long byteSize, long chargedBytes) {}

  public final MemoryResource resource;
  public final LimitNode limit;
  public final boolean isHostAccessible;
  public final boolean hasAddresses;
  public final boolean isUnscoped;
  public final long defaultAlignment;
  public final BlockRules blockRules;
  public final Recorder recorder;
  public final GrowthLock growth;

  private final AtomicLong heldBytes = new AtomicLong();
  private final AtomicLong peakHeldBytes = new AtomicLong();
  private final AtomicLong returnedBytes = new AtomicLong();
  private final AtomicLong calls = new AtomicLong();

  /// Calls to free a block or a reservation that threw, to be made again.
  private final Queue<Runnable> failedFrees = new ConcurrentLinkedQueue<>();

  private final WeakReference<Object> asOwner = new WeakReference<>(this);
  private final Semaphore blockPermits;
  private List<Grant> preallocated = List.of();
  private volatile boolean isPreallocated;

  public Upstream(MemoryResource resource, LimitNode limit, BlockRules rules) {
    this.resource = resource;
    this.limit = limit;
    recorder = Recorder.ofPool(limit.name());
    growth = new GrowthLock(limit.waiters.clock);
    isHostAccessible = resource.isHostAccessible();
    isUnscoped = resource instanceof UnscopedMemory;
    hasAddresses = resource.hasAddresses();
    defaultAlignment = Bytes.requireAlignment(resource.defaultAlignment());
    blockRules =
        rules.alignedTo(defaultAlignment).atMost(resource.largestBlockBytes(), defaultAlignment);
    blockPermits = new Semaphore(rules.maxBlocks());
  }

  @Override
  public String name() {
    return resource.toString();
  }

  @Override
  public long limitBytes() {
    return resource.capacityBytes();
  }

  /// Returns the most that the pool could hold as things stand.
  public long ceilingBytes() {
    return Math.min(limit.tightest().limitBytes(), resource.capacityBytes());
  }

  public long heldBytes() {
    return heldBytes.get();
  }

  public long peakHeldBytes() {
    return peakHeldBytes.get();
  }

  /// Returns all that has ever gone back.
  public long returnedBytes() {
    return returnedBytes.get();
  }

  public long calls() {
    return calls.get();
  }

  /// From now on no block is taken, and these are not given back until [#endPreallocation()].
  public void markPreallocated(List<Grant> blocks) {
    preallocated = blocks;
    isPreallocated = true;
  }

  public void endPreallocation() {
    isPreallocated = false;
  }

  public boolean isPreallocated() {
    return isPreallocated;
  }

  /// Returns the blocks that the layout starts with.
  public List<Grant> preallocated() {
    return preallocated;
  }

  /// Returns the position of a block's first byte. Without addresses, positions count from the
  /// start of the resource's own block, even in a stacked pool, so that alignment holds there.
  public long startOf(Block block) {
    return hasAddresses || block instanceof NestedBlock ? block.address() : NO_ADDRESS;
  }

  public void requireHostAccess() {
    if (!isHostAccessible) {
      throw new UnsupportedOperationException(
          "The host cannot touch " + resource + ": use a buffer's copyTo, copyFrom or fill.");
    }
  }

  public long footprintBytes(long byteSize, long byteAlignment) {
    return footprintBytes(resource, byteSize, byteAlignment);
  }

  public static long footprintBytes(MemoryResource source, long byteSize, long byteAlignment) {
    return Math.max(byteSize, source.footprintBytes(byteSize, byteAlignment));
  }

  /// Returns the limit, if any, that even an empty pool would pass by holding so much.
  public @Nullable Shortage hopelessFor(long heldBytes) {
    Shortage shortage = limit.hopelessFor(heldBytes);
    return shortage == null && heldBytes > limitBytes()
        ? new Shortage(this, heldBytes - limitBytes(), true)
        : shortage;
  }

  /// Returns the shortage of a request that gave up waiting for the growth lock.
  public Shortage busy() {
    return new Shortage(
        new Rule(
            name(),
            Long.MAX_VALUE,
            "another thread's call to " + name() + " has not returned",
            "Try again, or allow more time",
            MemoryExhaustedException.Reason.TIMEOUT),
        0);
  }

  /// Returns what the pool's requests are subject to. A preallocated pool asks nothing more of its
  /// budgets.
  public LimitPath path() {
    List<QueuedConstraint> levels =
        new ArrayList<>(isPreallocated ? List.of(limit) : limit.withAncestors());
    levels.add(this);
    return new LimitPath(limit.waiters, levels);
  }

  /// Returns the shortage for a size and alignment beyond [Bytes#LARGEST_REQUEST].
  public Shortage beyondAddresses(long byteSize) {
    Shortage shortage = hopelessFor(byteSize);
    return shortage != null ? shortage : new Shortage(this, 0, true);
  }

  /// Takes a block and gives it to `keeper`. If that throws, the block goes back.
  public @Nullable Shortage allocate(long byteSize, long byteAlignment, Consumer<Grant> keeper) {
    return allocate(resource, byteSize, byteAlignment, keeper);
  }

  /// Does the same from any resource, at this pool's cost.
  public @Nullable Shortage allocate(
      MemoryResource source, long byteSize, long byteAlignment, Consumer<Grant> keeper) {
    long chargedBytes = footprintBytes(source, byteSize, byteAlignment);
    if (isPreallocated) {
      return new Shortage(limit, chargedBytes);
    }
    if (!blockPermits.tryAcquire()) {
      return blockRules.tooManyBlocks();
    }
    Shortage shortage = limit.charge(chargedBytes);
    if (shortage != null) {
      blockPermits.release();
      return shortage;
    }
    Block block = null;
    BackendCall call = null;
    try {
      beginCall();
      if (source instanceof UnscopedMemory) {
        block = source.allocate(byteSize, byteAlignment);
      } else {
        call = new BackendCall(growth.deadlineOfCaller(), growth.isExclusive());
        block = call.allocate(source, byteSize, byteAlignment);
      }
    } finally {
      endCall();
      settleCharge(chargedBytes, block != null);
      blockPermits.release(block == null ? 1 : 0);
    }
    if (block == null) {
      return new Shortage(this, chargedBytes).causedBy(call == null ? null : call.refusal());
    }
    Grant grant = new Grant(block, source, byteSize, chargedBytes);
    try {
      requireAsAsked(block, byteSize, byteAlignment);
      BlockOwner.set(block, asOwner);
      keeper.accept(grant);
    } catch (RuntimeException | Error fault) {
      free(grant);
      throw fault;
    }
    return null;
  }

  /// Returns a block. If the resource throws, the block stays charged until [#retryFailedFrees()].
  public void free(Grant grant) {
    callUntilDone(
        () -> {
          BlockOwner.set(grant.block(), null);
          grant.source().free(grant.block());
          noteReturned(grant.chargedBytes());
          blockPermits.release();
        });
  }

  @Nullable Block reserve(VirtualMemory memory, long byteSize) {
    beginCall();
    try {
      Block reservation = memory.reserve(byteSize);
      if (reservation != null) {
        BlockOwner.set(reservation, asOwner);
      }
      return reservation;
    } finally {
      endCall();
    }
  }

  void release(VirtualMemory memory, Block reservation) {
    BlockOwner.set(reservation, null);
    callUntilDone(() -> memory.release(reservation));
  }

  @Nullable Shortage commit(VirtualMemory memory, Block reservation, long offset, long byteSize) {
    Shortage shortage = limit.charge(byteSize);
    if (shortage != null) {
      return shortage;
    }
    boolean committed = false;
    try {
      beginCall();
      committed = memory.commit(reservation, offset, byteSize);
    } finally {
      endCall();
      settleCharge(byteSize, committed);
    }
    return committed ? null : new Shortage(this, byteSize);
  }

  void decommit(VirtualMemory memory, Block reservation, long offset, long byteSize) {
    beginCall();
    try {
      BlockOwner.set(reservation, null);
      memory.decommit(reservation, offset, byteSize);
    } finally {
      BlockOwner.set(reservation, asOwner);
      endCall();
    }
    noteReturned(byteSize);
  }

  public boolean hasFailedFrees() {
    return !failedFrees.isEmpty();
  }

  public void retryFailedFrees() {
    List<Runnable> calls = new ArrayList<>();
    for (Runnable call = failedFrees.poll(); call != null; call = failedFrees.poll()) {
      calls.add(call);
    }
    Cleanup.forEach(calls, this::callUntilDone);
  }

  /// For a caller whom the fault does not concern. It has been thrown once already.
  public void retryFailedFreesQuietly() {
    try {
      retryFailedFrees();
    } catch (RuntimeException _) {
      // The calls are kept for the next try.
    }
  }

  private void callUntilDone(Runnable call) {
    try {
      beginCall();
      call.run();
    } catch (RuntimeException | Error fault) {
      failedFrees.add(call);
      throw fault;
    } finally {
      endCall();
    }
  }

  private void beginCall() {
    calls.incrementAndGet();
    growth.setInBackend(true);
  }

  private void endCall() {
    growth.setInBackend(false);
  }

  private void settleCharge(long bytes, boolean taken) {
    if (taken) {
      long nowBytes = heldBytes.addAndGet(bytes);
      peakHeldBytes.accumulateAndGet(nowBytes, Math::max);
      recorder.took(bytes, nowBytes);
    } else {
      limit.refund(bytes);
    }
  }

  private void noteReturned(long bytes) {
    long nowBytes = heldBytes.addAndGet(-bytes);
    returnedBytes.addAndGet(bytes);
    limit.refund(bytes);
    recorder.gaveBack(bytes, nowBytes);
  }

  private void requireAsAsked(Block block, long byteSize, long byteAlignment) {
    if (block.byteSize() < byteSize || (startOf(block) & (byteAlignment - 1)) != 0) {
      throw new IllegalStateException(
          "Asked for %d bytes aligned to %d, %s gave a block that is smaller or not aligned: %s"
              .formatted(byteSize, byteAlignment, resource, block));
    }
  }
}
