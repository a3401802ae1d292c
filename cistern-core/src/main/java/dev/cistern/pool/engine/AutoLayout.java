package dev.cistern.pool.engine;

import dev.cistern.internal.Bytes;
import dev.cistern.placement.Ranges;
import dev.cistern.placement.SizeClasses;
import dev.cistern.spi.VirtualMemory;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/// Size classes behind striped caches for buffers up to 1 MiB, and exact cuts for the rest.
///
/// The stripes are few and shared, rather than one to a thread, so that 100,000 virtual threads
/// cache no more than a handful of platform threads do.
final class AutoLayout implements Layout {
  private static final int MOST_STRIPES = 64;

  /// Threads are spread over this many seats by their ids, and a seat can change stripe.
  private static final int SEATS = 256;

  /// A page is about this part of the limit, within the sizes below, so that pages which are only
  /// partly used cannot add up to much of it.
  private static final int PAGES_PER_LIMIT = 1024;

  private static final int LEAST_PAGE_BYTES = 4 << 10;
  private static final int MOST_PAGE_BYTES = 64 << 10;

  /// A slab cannot give up its spare slots, and without pages nothing makes up for that. So a pool
  /// of blocks that is smaller than this cuts every buffer exactly.
  private static final long LEAST_CACHED_POOL_BYTES = 1L << 20;

  /// After a search for padding, one request goes unpadded for this many rows searched. That
  /// spreads the search's cost in a pool that stays full.
  private static final int ROWS_PER_UNPADDED_REQUEST = 4;

  private final ExactLayout exact;
  private final Depot depot;
  private final Stripe[] stripes;
  private final Stripe[] seats = new Stripe[SEATS];
  private final long defaultAlignment;
  private final long largestCachedBytes;
  private final AtomicInteger suspensions = new AtomicInteger();
  private final AtomicInteger unpaddedRequests = new AtomicInteger();

  AutoLayout(Pool pool, Backend backend) {
    defaultAlignment = backend.defaultAlignment;
    long ceilingBytes = backend.ceilingBytes();
    int slabBytes = pageBytesUnder(ceilingBytes);
    Optional<VirtualMemory> paging =
        backend.isFixed() ? Optional.empty() : backend.resource.virtualMemory();
    Store store =
        paging.isPresent()
            ? new PagedStore(backend, paging.get(), slabBytes)
            : new BlockStore(backend, Ranges.exact(defaultAlignment));
    exact = new ExactLayout(pool, store);
    depot = new Depot(store, slabBytes, defaultAlignment, paging.isPresent());
    boolean caches =
        defaultAlignment <= SizeClasses.LARGEST_BYTES
            && (paging.isPresent() || ceilingBytes >= LEAST_CACHED_POOL_BYTES);
    largestCachedBytes = caches ? SizeClasses.LARGEST_BYTES : 0;

    stripes = new Stripe[Math.min(MOST_STRIPES, 2 * Runtime.getRuntime().availableProcessors())];
    for (int index = 0; index < stripes.length; index++) {
      stripes[index] = new Stripe(pool, depot, caches ? (int) defaultAlignment : 1);
    }
    for (int seat = 0; seat < SEATS; seat++) {
      seats[seat] = stripes[seat % stripes.length];
    }
  }

  /// Returns a limit for what takes `bytes` in pages of `pageBytes`. A pool built with a higher
  /// limit may have larger pages, and then needs one to spare in each of its two spaces.
  static long limitThatHolds(long bytes, long pageBytes) {
    long largerBytes = pageBytesUnder(bytes);
    return pageBytes >= LEAST_PAGE_BYTES && largerBytes > pageBytes
        ? Bytes.saturatedSum(bytes, 2 * largerBytes)
        : bytes;
  }

  private static int pageBytesUnder(long ceilingBytes) {
    return Math.clamp(
        Long.highestOneBit(ceilingBytes / PAGES_PER_LIMIT), LEAST_PAGE_BYTES, MOST_PAGE_BYTES);
  }

  @Override
  public @Nullable Handle takeQuickly(long byteSize) {
    if (byteSize <= 0 || byteSize > largestCachedBytes) {
      return null;
    }
    Stripe stripe = seats[seat()];
    // Made before the lock is taken, so that a full Java heap cannot lose a cell.
    Handle handle = Handle.sole(byteSize, stripe);
    int sizeClass = stripe.classOf((int) byteSize);
    int holder = stripe.tryLock(Stripe.ALLOCATING);
    if (holder != Stripe.FREE) {
      stripe = lockContended(stripe, holder);
      handle.home = stripe;
    }
    try {
      return stripe.pop(handle, sizeClass)
              || (!stripe.isSuspended() && refillAndPop(stripe, handle, sizeClass))
          ? handle
          : null;
    } finally {
      stripe.unlock();
    }
  }

  @Override
  public boolean takeHeld(Handle handle, long byteAlignment) {
    if (!isCached(handle, byteAlignment)) {
      return exact.takeHeld(handle, byteAlignment);
    }
    int sizeClass = classOf(handle);
    if (takeCell(handle, sizeClass)) {
      return true;
    }
    if (isCutExactly(sizeClass) && exact.takeHeld(handle, byteAlignment)) {
      unpaddedRequests.updateAndGet(left -> Math.max(0, left - 1));
      return true;
    }
    return false;
  }

  @Override
  public @Nullable Shortage growAndTake(Handle handle, long byteAlignment, LongPredicate makeRoom) {
    while (!takeHeld(handle, byteAlignment)) {
      if (!isCached(handle, byteAlignment) || isCutExactly(classOf(handle))) {
        return exact.growAndTake(handle, byteAlignment, makeRoom);
      }
      Shortage shortage = depot.grow(classOf(handle), makeRoom);
      if (shortage != null) {
        return shortage;
      }
    }
    return null;
  }

  @Override
  public long roundedBytes(long byteSize, long byteAlignment) {
    return exact.roundedBytes(byteSize, byteAlignment);
  }

  @Override
  public long leastHeldBytes(long roundedBytes, long byteAlignment) {
    return exact.leastHeldBytes(roundedBytes, byteAlignment);
  }

  @Override
  public @Nullable Shortage ruleAgainst(long largestBytes, long roundedBytes) {
    return exact.ruleAgainst(largestBytes, roundedBytes);
  }

  @Override
  public Tally placed() {
    Tally placed = exact.placed();
    for (Stripe stripe : stripes) {
      placed = placed.plus(stripe.placed());
    }
    return placed;
  }

  @Override
  public long cachedBytes() {
    long cachedBytes = exact.cachedBytes();
    for (Stripe stripe : stripes) {
      cachedBytes += stripe.cachedBytes();
    }
    return cachedBytes;
  }

  @Override
  public long pageBytes() {
    return exact.pageBytes();
  }

  @Override
  public void suspendCaches() {
    suspensions.incrementAndGet();
    drain();
  }

  @Override
  public void resumeCaches() {
    suspensions.decrementAndGet();
    drain();
  }

  @Override
  public boolean trimPadding() {
    int rows = 0;
    for (Stripe stripe : stripes) {
      rows += stripe.trimPadding();
    }
    unpaddedRequests.accumulateAndGet(rows / ROWS_PER_UNPADDED_REQUEST, Math::max);
    return rows > 0;
  }

  @Override
  public boolean release(long wantedBytes) {
    return exact.release(wantedBytes);
  }

  @Override
  public void tick() {
    drain();
    exact.tick();
  }

  private void drain() {
    for (Stripe stripe : stripes) {
      stripe.drain(suspensions.get() > 0);
    }
  }

  private boolean takeCell(Handle handle, int sizeClass) {
    Stripe stripe = seats[seat()];
    stripe.lock(Stripe.ALLOCATING);
    try {
      handle.home = stripe;
      return stripe.pop(handle, sizeClass) || refillAndPop(stripe, handle, sizeClass);
    } finally {
      stripe.unlock();
    }
  }

  private boolean refillAndPop(Stripe stripe, Handle handle, int sizeClass) {
    return (depot.isSlabbed(sizeClass) || !isCutExactly(sizeClass))
        && stripe.refill(sizeClass)
        && stripe.pop(handle, sizeClass);
  }

  /// Returns a locked stripe: another one, from now on, if this one is another allocator's too.
  private Stripe lockContended(Stripe stripe, int holder) {
    Stripe chosen = stripe;
    if (holder == Stripe.ALLOCATING) {
      int index = 0;
      while (!stripes[index].equals(stripe)) {
        index++;
      }
      chosen = stripes[(index + 1) % stripes.length];
      seats[seat()] = chosen;
    }
    chosen.lock(Stripe.ALLOCATING);
    return chosen;
  }

  private boolean isCached(Handle handle, long byteAlignment) {
    return handle.byteSize() <= largestCachedBytes && byteAlignment == defaultAlignment;
  }

  private boolean isCutExactly(int sizeClass) {
    return suspensions.get() > 0 || (unpaddedRequests.get() > 0 && !depot.isSlabbed(sizeClass));
  }

  private int classOf(Handle handle) {
    return stripes[0].classOf((int) handle.byteSize());
  }

  private static int seat() {
    return (int) Thread.currentThread().threadId() & (SEATS - 1);
  }
}
