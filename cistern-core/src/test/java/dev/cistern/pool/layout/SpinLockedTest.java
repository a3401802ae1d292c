package dev.cistern.pool.layout;

import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.pool.buffer.Deallocator;
import dev.cistern.pool.buffer.PooledBuffer;
import dev.cistern.spi.Block;
import dev.cistern.testing.Threads;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

final class SpinLockedTest {
  /** A virtual thread that never parks can keep its carrier from the lock's holder for good. */
  @Test
  void anInterruptedWaiterParksAndStaysInterrupted() throws InterruptedException {
    SpinLocked lock = new BareLock();
    AtomicBoolean staysInterrupted = new AtomicBoolean();
    lock.lock(Stripe.ALLOCATING);
    Thread waiter =
        Thread.startVirtualThread(
            () -> {
              Thread.currentThread().interrupt();
              lock.lock(Stripe.ALLOCATING);
              staysInterrupted.set(Thread.currentThread().isInterrupted());
            });
    try {
      Threads.eventually(() -> waiter.getState() == Thread.State.TIMED_WAITING);
    } finally {
      lock.unlock();
    }
    waiter.join();
    assertThat(staysInterrupted).isTrue();
  }

  private static final class BareLock extends SpinLocked {
    @Override
    public Deallocator deallocator() {
      throw new UnsupportedOperationException();
    }

    @Override
    public Block blockOf(PooledBuffer buffer) {
      throw new UnsupportedOperationException();
    }

    @Override
    public long reservedBytesOf(PooledBuffer buffer) {
      throw new UnsupportedOperationException();
    }

    @Override
    public void takeBack(PooledBuffer buffer) {
      throw new UnsupportedOperationException();
    }
  }
}
