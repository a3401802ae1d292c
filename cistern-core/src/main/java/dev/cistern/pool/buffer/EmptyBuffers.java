package dev.cistern.pool.buffer;

import dev.cistern.pool.backing.Upstream;
import dev.cistern.pool.limit.ByteCount;
import dev.cistern.spi.Block;
import java.util.concurrent.atomic.AtomicLong;

/// The origin of buffers of size 0, which hold no memory but are counted like any other.
public final class EmptyBuffers extends Origin {
  private final Deallocator deallocator;
  private final AtomicLong placed = new AtomicLong();

  public EmptyBuffers(Deallocator deallocator) {
    this.deallocator = deallocator;
  }

  public void place(PooledBuffer buffer) {
    buffer.placeAt(this, deallocator.upstream.hasAddresses ? 0 : Upstream.NO_ADDRESS, 0);
    placed.incrementAndGet();
  }

  public ByteCount placed() {
    return new ByteCount(0, placed.get());
  }

  @Override
  public Deallocator deallocator() {
    return deallocator;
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
    placed.decrementAndGet();
  }
}
