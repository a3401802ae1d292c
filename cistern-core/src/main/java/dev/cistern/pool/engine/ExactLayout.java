package dev.cistern.pool.engine;

import dev.cistern.spi.Block;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/// Cuts each buffer from a store, and gives it straight back. A handle's ticket is its token.
final class ExactLayout extends Home implements Layout {
  private final Pool pool;
  private final Store store;
  private long placedBytes;
  private long placedBuffers;

  ExactLayout(Pool pool, Store store) {
    this.pool = pool;
    this.store = store;
  }

  @Override
  public boolean takeHeld(Handle handle, long byteAlignment) {
    synchronized (store) {
      int token = store.takeHeld(handle.byteSize(), byteAlignment);
      if (token == Store.NO_ROOM) {
        return false;
      }
      handle.placeAt(this, store.positionOf(token), token);
      placedBytes += handle.byteSize();
      placedBuffers++;
      return true;
    }
  }

  @Override
  public @Nullable Shortage growAndTake(Handle handle, long byteAlignment, LongPredicate makeRoom) {
    while (!takeHeld(handle, byteAlignment)) {
      Shortage shortage = store.grow(handle.byteSize(), byteAlignment, makeRoom);
      if (shortage != null) {
        return takeHeld(handle, byteAlignment) ? null : shortage;
      }
    }
    return null;
  }

  @Override
  void takeBack(Handle handle) {
    synchronized (store) {
      store.give(handle.ticket);
      placedBytes -= handle.byteSize();
      placedBuffers--;
    }
  }

  @Override
  boolean refit(Handle closed, long byteSize) {
    synchronized (store) {
      boolean fits = store.byteSizeOf(closed.ticket) == store.roundedBytes(byteSize);
      placedBytes += fits ? byteSize - closed.byteSize() : 0;
      return fits;
    }
  }

  @Override
  @Nullable Handle carve(Handle closed, long byteSize) {
    synchronized (store) {
      // Made first, so that a full Java heap cannot lose the range.
      Handle rest =
          new Handle(store.byteSizeOf(closed.ticket) - store.roundedBytes(byteSize), this);
      int token = store.split(closed.ticket, byteSize);
      if (token == Store.NO_ROOM) {
        return null;
      }
      rest.placeAt(this, store.positionOf(token), token);
      placedBytes += byteSize + rest.byteSize() - closed.byteSize();
      placedBuffers++;
      return rest;
    }
  }

  @Override
  Block blockOf(Handle handle) {
    synchronized (store) {
      return store.blockOf(handle.ticket);
    }
  }

  @Override
  long reservedBytesOf(Handle handle) {
    synchronized (store) {
      return store.byteSizeOf(handle.ticket);
    }
  }

  @Override
  @Nullable Hole holeOf(Handle handle) {
    synchronized (store) {
      return store.holeOf(handle.ticket);
    }
  }

  @Override
  @Nullable Hole unitOf(Handle handle, long holeBytes) {
    synchronized (store) {
      return store.unitOf(handle.ticket, holeBytes);
    }
  }

  @Override
  Pool pool() {
    return pool;
  }

  @Override
  public long roundedBytes(long byteSize, long byteAlignment) {
    return store.roundedBytes(byteSize);
  }

  @Override
  public long leastHeldBytes(long roundedBytes, long byteAlignment) {
    return store.leastHeldBytes(roundedBytes, byteAlignment);
  }

  @Override
  public @Nullable Shortage ruleAgainst(long largestBytes, long roundedBytes) {
    return pool.backend.blockRules.against(largestBytes, roundedBytes, pool.backend.resource);
  }

  @Override
  public Tally placed() {
    synchronized (store) {
      return new Tally(placedBytes, placedBuffers);
    }
  }

  @Override
  public long cachedBytes() {
    return store.idleBytes();
  }

  @Override
  public long pageBytes() {
    return store.pageBytes();
  }

  @Override
  public boolean release(long wantedBytes) {
    return store.release(wantedBytes);
  }

  @Override
  public void tick() {
    store.tick();
  }
}
