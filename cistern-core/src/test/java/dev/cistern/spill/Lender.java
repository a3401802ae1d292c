package dev.cistern.spill;

import static dev.cistern.testing.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.spi.BudgetParent;
import java.util.function.LongConsumer;

/** An outside parent with one monitor for everything, which it keeps while it asks for memory. */
final class Lender implements BudgetParent {
  /** Runs under the monitor when too little is free. */
  volatile LongConsumer whenShort = _ -> {};

  volatile boolean waitsForRoom;
  volatile long capacityBytes;
  volatile long lentBytes;
  volatile int acquisitions;

  Lender(long capacityBytes) {
    this.capacityBytes = capacityBytes;
  }

  @Override
  @SuppressWarnings("NonAtomicVolatileUpdate") // Under the monitor.
  public synchronized long acquire(long wantedBytes) throws InterruptedException {
    acquisitions++;
    if (wantedBytes > capacityBytes - lentBytes) {
      whenShort.accept(wantedBytes - (capacityBytes - lentBytes));
    }
    while (waitsForRoom && wantedBytes > capacityBytes - lentBytes) {
      wait(60_000);
    }
    return tryAcquire(wantedBytes);
  }

  @Override
  @SuppressWarnings("NonAtomicVolatileUpdate")
  public synchronized long tryAcquire(long wantedBytes) {
    long bytes = Math.clamp(capacityBytes - lentBytes, 0, wantedBytes);
    lentBytes += bytes;
    return bytes;
  }

  @Override
  @SuppressWarnings("NonAtomicVolatileUpdate")
  public synchronized void release(long byteSize) {
    assertThat(byteSize).isBetween(1L, lentBytes);
    lentBytes -= byteSize;
    notifyAll();
  }

  @Override
  public long chunkBytes() {
    return MIB;
  }

  @Override
  public String toString() {
    return "the lender";
  }
}
