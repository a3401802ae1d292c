package dev.cistern.pool.engine;

import dev.cistern.spi.Block;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/// Gives each buffer a block of its own, and keeps nothing.
final class DedicatedLayout implements Layout {
  private final Pool pool;
  private final AtomicLong placedBytes = new AtomicLong();
  private final AtomicLong placedBuffers = new AtomicLong();

  private final class OwnBlock extends Home {
    private final Backend.Grant grant;

    private OwnBlock(Backend.Grant grant) {
      this.grant = grant;
    }

    @Override
    Pool pool() {
      return pool;
    }

    @Override
    Block blockOf(Handle handle) {
      return grant.block();
    }

    @Override
    long reservedBytesOf(Handle handle) {
      return grant.byteSize();
    }

    @Override
    boolean isOwnBlock() {
      return true;
    }

    @Override
    void takeBack(Handle handle) {
      placedBytes.addAndGet(-handle.byteSize());
      placedBuffers.decrementAndGet();
      pool.backend.free(grant);
    }
  }

  DedicatedLayout(Pool pool) {
    this.pool = pool;
  }

  @Override
  public boolean takeHeld(Handle handle, long byteAlignment) {
    return false;
  }

  @Override
  public @Nullable Shortage growAndTake(Handle handle, long byteAlignment, LongPredicate makeRoom) {
    long blockBytes = roundedBytes(handle.byteSize(), byteAlignment);
    Shortage shortage;
    do {
      shortage = pool.backend.allocate(blockBytes, byteAlignment, got -> place(handle, got));
    } while (shortage != null && makeRoom.test(shortage.missingBytes()));
    return shortage;
  }

  @Override
  public long roundedBytes(long byteSize, long byteAlignment) {
    return pool.backend.blockRules.toMultiple(byteSize);
  }

  @Override
  public long leastHeldBytes(long roundedBytes, long byteAlignment) {
    return pool.backend.footprintBytes(roundedBytes, byteAlignment);
  }

  @Override
  public @Nullable Shortage ruleAgainst(long largestBytes, long roundedBytes) {
    return pool.backend.blockRules.against(largestBytes, roundedBytes, pool.backend.resource);
  }

  @Override
  public Tally placed() {
    return new Tally(placedBytes.get(), placedBuffers.get());
  }

  @Override
  public long cachedBytes() {
    return 0;
  }

  @Override
  public long pageBytes() {
    return 1;
  }

  @Override
  public boolean release(long wantedBytes) {
    return false;
  }

  @Override
  public void tick() {}

  private void place(Handle handle, Backend.Grant grant) {
    handle.placeAt(new OwnBlock(grant), pool.backend.startOf(grant.block()), 0);
    placedBytes.addAndGet(handle.byteSize());
    placedBuffers.incrementAndGet();
  }
}
