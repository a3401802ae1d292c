package dev.cistern.pool.engine;

import dev.cistern.internal.Bytes;
import dev.cistern.internal.Enduring;
import dev.cistern.spi.Block;
import dev.cistern.spi.MemoryResource;
import dev.cistern.spi.VirtualMemory;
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
/// Bytes are charged before they are taken and refunded after they are returned, so the ledger is
/// never below the truth, whichever call fails.
final class Backend implements Constraint {
  /// No machine addresses more, and sums of such sizes cannot overflow.
  static final long LARGEST_REQUEST_BYTES = 1L << 47;

  /// A block, its source, the size that was asked for, and what it was charged.
  record Grant(Block block, MemoryResource source, long byteSize, long chargedBytes) {}

  final MemoryResource resource;
  final Ledger ledger;
  final boolean isHostAccessible;
  final boolean hasAddresses;
  final boolean isEnduring;
  final long defaultAlignment;
  final BlockRules blockRules;
  final Recorder recorder;

  private final AtomicLong heldBytes = new AtomicLong();
  private final AtomicLong peakHeldBytes = new AtomicLong();
  private final AtomicLong returnedBytes = new AtomicLong();
  private final AtomicLong calls = new AtomicLong();

  /// Calls to free a block or a reservation that threw, to be made again.
  private final Queue<Runnable> stranded = new ConcurrentLinkedQueue<>();

  private final Semaphore blockPermits;
  private List<Grant> preallocated = List.of();
  private volatile boolean fixed;

  Backend(MemoryResource resource, Ledger ledger, BlockRules rules) {
    this.resource = resource;
    this.ledger = ledger;
    recorder = Recorder.ofPool(ledger.name());
    isHostAccessible = resource.isHostAccessible();
    isEnduring = resource instanceof Enduring;
    hasAddresses = resource.hasAddresses();
    defaultAlignment = Bytes.requireAlignment(resource.defaultAlignment());
    blockRules =
        rules.alignedTo(defaultAlignment).atMost(resource.largestBlockBytes(), defaultAlignment);
    blockPermits = new Semaphore(rules.mostBlocks());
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
  long ceilingBytes() {
    return Math.min(ledger.tightest().limitBytes(), resource.capacityBytes());
  }

  long heldBytes() {
    return heldBytes.get();
  }

  long peakHeldBytes() {
    return peakHeldBytes.get();
  }

  /// Returns all that has ever gone back.
  long returnedBytes() {
    return returnedBytes.get();
  }

  long calls() {
    return calls.get();
  }

  /// From now on no block is taken, and these are not given back until [#unfix()].
  void fix(List<Grant> blocks) {
    preallocated = blocks;
    fixed = true;
  }

  void unfix() {
    fixed = false;
  }

  boolean isFixed() {
    return fixed;
  }

  /// Returns the blocks that the layout starts with.
  List<Grant> preallocated() {
    return preallocated;
  }

  /// Returns the position of a block's first byte. Without addresses, positions count from the
  /// start of the resource's own block, even in a stacked pool, so that alignment holds there.
  long startOf(Block block) {
    return hasAddresses || PoolResource.isPart(block) ? block.address() : Handle.NO_ADDRESS;
  }

  void requireHostAccess() {
    if (!isHostAccessible) {
      throw new UnsupportedOperationException(
          "The host cannot touch " + resource + ": use a buffer's copyTo, copyFrom or fill.");
    }
  }

  long footprintBytes(long byteSize, long byteAlignment) {
    return footprintBytes(resource, byteSize, byteAlignment);
  }

  static long footprintBytes(MemoryResource source, long byteSize, long byteAlignment) {
    return Math.max(byteSize, source.footprintBytes(byteSize, byteAlignment));
  }

  /// Returns the limit, if any, that even an empty pool would pass by holding so much.
  @Nullable Shortage hopelessFor(long heldBytes) {
    Shortage shortage = ledger.hopelessFor(heldBytes);
    return shortage == null && heldBytes > limitBytes()
        ? new Shortage(this, heldBytes - limitBytes(), true)
        : shortage;
  }

  /// Returns the shortage for a size and alignment beyond [#LARGEST_REQUEST_BYTES].
  Shortage beyondAddresses(long byteSize) {
    Shortage shortage = hopelessFor(byteSize);
    return shortage != null ? shortage : new Shortage(this, 0, true);
  }

  /// Takes a block and gives it to `keeper`. If that throws, the block goes back.
  @Nullable Shortage allocate(long byteSize, long byteAlignment, Consumer<Grant> keeper) {
    return allocate(resource, byteSize, byteAlignment, keeper);
  }

  /// Does the same from any resource, at this pool's cost.
  @Nullable Shortage allocate(
      MemoryResource source, long byteSize, long byteAlignment, Consumer<Grant> keeper) {
    long chargedBytes = footprintBytes(source, byteSize, byteAlignment);
    if (fixed) {
      return new Shortage(ledger, chargedBytes);
    }
    if (!blockPermits.tryAcquire()) {
      return blockRules.tooManyBlocks();
    }
    Shortage shortage = ledger.charge(chargedBytes);
    if (shortage != null) {
      blockPermits.release();
      return shortage;
    }
    Block block = null;
    try {
      calls.incrementAndGet();
      block = source.allocate(byteSize, byteAlignment);
    } finally {
      settleCharge(chargedBytes, block != null);
      blockPermits.release(block == null ? 1 : 0);
    }
    if (block == null) {
      return new Shortage(this, chargedBytes);
    }
    Grant grant = new Grant(block, source, byteSize, chargedBytes);
    try {
      requireAsAsked(block, byteSize, byteAlignment);
      keeper.accept(grant);
    } catch (RuntimeException | Error fault) {
      free(grant);
      throw fault;
    }
    return null;
  }

  /// Returns a block. If the resource throws, the block stays charged until [#retryStranded()].
  void free(Grant grant) {
    callUntilDone(
        () -> {
          grant.source().free(grant.block());
          noteReturned(grant.chargedBytes());
          blockPermits.release();
        });
  }

  @Nullable Block reserve(VirtualMemory memory, long byteSize) {
    calls.incrementAndGet();
    return memory.reserve(byteSize);
  }

  void release(VirtualMemory memory, Block reservation) {
    callUntilDone(() -> memory.release(reservation));
  }

  @Nullable Shortage commit(VirtualMemory memory, Block reservation, long offset, long byteSize) {
    Shortage shortage = ledger.charge(byteSize);
    if (shortage != null) {
      return shortage;
    }
    boolean committed = false;
    try {
      calls.incrementAndGet();
      committed = memory.commit(reservation, offset, byteSize);
    } finally {
      settleCharge(byteSize, committed);
    }
    return committed ? null : new Shortage(this, byteSize);
  }

  void decommit(VirtualMemory memory, Block reservation, long offset, long byteSize) {
    calls.incrementAndGet();
    memory.decommit(reservation, offset, byteSize);
    noteReturned(byteSize);
  }

  boolean hasStranded() {
    return !stranded.isEmpty();
  }

  void retryStranded() {
    List<Runnable> calls = new ArrayList<>();
    for (Runnable call = stranded.poll(); call != null; call = stranded.poll()) {
      calls.add(call);
    }
    Each.despiteFaults(calls, this::callUntilDone);
  }

  /// For a caller whom the fault does not concern. It has been thrown once already.
  void retryStrandedQuietly() {
    try {
      retryStranded();
    } catch (RuntimeException _) {
      // The calls are stranded again.
    }
  }

  private void callUntilDone(Runnable call) {
    try {
      calls.incrementAndGet();
      call.run();
    } catch (RuntimeException | Error fault) {
      stranded.add(call);
      throw fault;
    }
  }

  private void settleCharge(long bytes, boolean taken) {
    if (taken) {
      long nowBytes = heldBytes.addAndGet(bytes);
      peakHeldBytes.accumulateAndGet(nowBytes, Math::max);
      recorder.took(bytes, nowBytes);
    } else {
      ledger.refund(bytes);
    }
  }

  private void noteReturned(long bytes) {
    long nowBytes = heldBytes.addAndGet(-bytes);
    returnedBytes.addAndGet(bytes);
    ledger.refund(bytes);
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
