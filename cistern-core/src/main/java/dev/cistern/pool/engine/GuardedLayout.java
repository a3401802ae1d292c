package dev.cistern.pool.engine;

import dev.cistern.internal.Bytes;
import dev.cistern.spi.Block;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/// The debug mode: puts a guard at each end of every buffer of another layout. When the memory
/// comes back, which is after its queues are done, the guards are checked and all is poisoned.
final class GuardedLayout implements Layout {
  private static final int GUARD_BYTES = 64;
  private static final byte GUARD = (byte) 0xFD;

  /// This reads as NaN in every floating-point type, and so spreads through a computation.
  private static final byte POISON = (byte) 0xFF;

  private final Pool pool;
  private final Layout inner;
  private final AtomicLong addedBytes = new AtomicLong();

  /// The home of a buffer that lies within a larger one, which is never given out.
  private final class Guards extends Home {
    private final Handle whole;

    Guards(Handle whole) {
      this.whole = whole;
    }

    @Override
    Pool pool() {
      return pool;
    }

    @Override
    Block blockOf(Handle handle) {
      return whole.poolBlock();
    }

    @Override
    long reservedBytesOf(Handle handle) {
      return whole.home.reservedBytesOf(whole);
    }

    @Override
    boolean isOwnBlock() {
      return whole.home.isOwnBlock();
    }

    @Override
    @Nullable Hole holeOf(Handle handle) {
      return whole.home.holeOf(whole);
    }

    @Override
    @Nullable Hole unitOf(Handle handle, long holeBytes) {
      return whole.home.unitOf(whole, holeBytes);
    }

    @Override
    boolean refit(Handle closed, long byteSize) {
      return false;
    }

    /// The caller is not the one who closed the buffer.
    @Override
    void takeBack(Handle handle) {
      try {
        IllegalStateException breach = checkAndTakeBack(handle);
        if (breach != null) {
          Faults.log("A guard was overwritten.", breach);
        }
      } catch (RuntimeException fault) {
        Faults.log("A closed buffer could not be checked, or given back.", fault);
      }
    }

    @Override
    void free(Handle handle) {
      try {
        IllegalStateException breach = checkAndTakeBack(handle);
        if (breach != null) {
          throw breach;
        }
      } finally {
        pool.afterFree();
      }
    }

    private @Nullable IllegalStateException checkAndTakeBack(Handle handle) {
      try {
        IllegalStateException breach = breachAt(handle, handle.byteSize());
        breach = breach != null ? breach : breachAt(handle, -GUARD_BYTES);
        fill(whole, handle.position, handle.byteSize(), POISON);
        return breach;
      } finally {
        addedBytes.addAndGet(handle.byteSize() - whole.byteSize());
        whole.home.takeBack(whole);
      }
    }

    private @Nullable IllegalStateException breachAt(Handle handle, long offset) {
      byte[] guard = new byte[GUARD_BYTES];
      Block block = whole.poolBlock();
      long start = handle.position + offset - pool.backend.startOf(block);
      pool.backend.resource.download(block, start, MemorySegment.ofArray(guard), null);
      for (int index = 0; index < GUARD_BYTES; index++) {
        if (guard[index] != GUARD) {
          Sample sample = Observer.sampleOf(handle);
          return new IllegalStateException(
              "Something wrote at offset %d of a buffer of %d bytes, owned by %s. The buffer is freed."
                  .formatted(offset + index, handle.byteSize(), pool.observer.labelOf(handle)),
              sample == null ? null : sample.asThrowable());
        }
      }
      return null;
    }
  }

  GuardedLayout(Pool pool, Layout inner) {
    this.pool = pool;
    this.inner = inner;
  }

  @Override
  public boolean takeHeld(Handle handle, long byteAlignment) {
    Guards guards = guardsFor(handle, byteAlignment);
    if (!inner.takeHeld(guards.whole, byteAlignment)) {
      return false;
    }
    placeWithin(guards, handle);
    return true;
  }

  @Override
  public @Nullable Shortage growAndTake(Handle handle, long byteAlignment, LongPredicate makeRoom) {
    Guards guards = guardsFor(handle, byteAlignment);
    Shortage shortage = inner.growAndTake(guards.whole, byteAlignment, makeRoom);
    if (shortage == null) {
      placeWithin(guards, handle);
    }
    return shortage;
  }

  @Override
  public long roundedBytes(long byteSize, long byteAlignment) {
    return inner.roundedBytes(withGuards(byteSize, byteAlignment), byteAlignment);
  }

  @Override
  public long leastHeldBytes(long roundedBytes, long byteAlignment) {
    return inner.leastHeldBytes(roundedBytes, byteAlignment);
  }

  @Override
  public @Nullable Shortage ruleAgainst(long largestBytes, long roundedBytes) {
    return inner.ruleAgainst(largestBytes, roundedBytes);
  }

  @Override
  public Tally placed() {
    return inner.placed().minus(new Tally(addedBytes.get(), 0));
  }

  @Override
  public long cachedBytes() {
    return inner.cachedBytes();
  }

  @Override
  public long pageBytes() {
    return inner.pageBytes();
  }

  @Override
  public void suspendCaches() {
    inner.suspendCaches();
  }

  @Override
  public void resumeCaches() {
    inner.resumeCaches();
  }

  @Override
  public boolean trimPadding() {
    return inner.trimPadding();
  }

  @Override
  public boolean release(long wantedBytes) {
    return inner.release(wantedBytes);
  }

  @Override
  public void tick() {
    inner.tick();
  }

  private Guards guardsFor(Handle handle, long byteAlignment) {
    return new Guards(new Handle(withGuards(handle.byteSize(), byteAlignment), pool.empties));
  }

  private static long withGuards(long byteSize, long byteAlignment) {
    return Bytes.alignUp(GUARD_BYTES, byteAlignment) + byteSize + GUARD_BYTES;
  }

  private void placeWithin(Guards guards, Handle handle) {
    Handle whole = guards.whole;
    long end = whole.position + whole.byteSize() - GUARD_BYTES;
    long start = end - handle.byteSize();
    try {
      fill(whole, start - GUARD_BYTES, GUARD_BYTES, GUARD);
      fill(whole, end, GUARD_BYTES, GUARD);
    } catch (RuntimeException | Error fault) {
      whole.home.takeBack(whole);
      throw fault;
    }
    addedBytes.addAndGet(whole.byteSize() - handle.byteSize());
    handle.placeAt(guards, start, 0);
  }

  private void fill(Handle whole, long position, long byteSize, byte value) {
    Block block = whole.poolBlock();
    pool.backend.resource.fill(
        block, position - pool.backend.startOf(block), byteSize, value, null);
  }
}
