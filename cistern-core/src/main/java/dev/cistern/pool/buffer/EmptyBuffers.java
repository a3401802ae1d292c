package dev.cistern.pool.buffer;

import dev.cistern.pool.engine.Pool;
import dev.cistern.pool.limit.ByteCount;
import dev.cistern.spi.Block;
import java.util.concurrent.atomic.LongAdder;

/// The origin of buffers of size 0, which hold no memory but are counted like any other.
public final class EmptyBuffers extends Origin {
  private final Pool pool;
  private final LongAdder placed = new LongAdder();

  public EmptyBuffers(Pool pool) {
    this.pool = pool;
  }

  public void place(PooledBuffer buffer) {
    buffer.placeAt(this, pool.upstream.hasAddresses ? 0 : PooledBuffer.NO_ADDRESS, 0);
    placed.increment();
  }

  public ByteCount placed() {
    return new ByteCount(0, placed.sum());
  }

  @Override
  public Pool pool() {
    return pool;
  }

  @Override
  public Block blockOf(PooledBuffer buffer) {
    throw new UnsupportedOperationException("An empty buffer holds no memory, so it has no block.");
  }

  @Override
  public long reservedBytesOf(PooledBuffer buffer) {
    return 0;
  }

  @Override
  public void takeBack(PooledBuffer buffer) {
    placed.decrement();
  }
}
