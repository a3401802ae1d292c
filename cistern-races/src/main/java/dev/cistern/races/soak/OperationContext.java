package dev.cistern.races.soak;

import java.time.Duration;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Consumer;

/// What one operation works with. It belongs to one thread.
record OperationContext(Checker checker, SplittableRandom random, Scenario scenario) {
  private static final Executor OTHER_THREAD = Thread::startVirtualThread;
  private static final long MAX_WAIT_NANOS = 3_000_000;

  <T> T any(List<T> choices) {
    return Scenario.any(random, choices);
  }

  /// Returns a size from 0 to `maxBytes`, as likely in one doubling as in another.
  long size(long maxBytes) {
    return (long) Math.pow(maxBytes + 1.0, random.nextDouble()) - 1;
  }

  Duration deadline() {
    return Duration.ofNanos(random.nextLong(MAX_WAIT_NANOS));
  }

  Stamp stamp(long byteSize) {
    return Stamp.random(random, byteSize);
  }

  /// Leaves a buffer for any thread to find.
  void keep(StampedBuffer held) {
    scenario.buffers.put(random, held);
  }

  /// Hands a buffer, if there is one, to `use`, which must close or keep it whatever happens.
  boolean withBuffer(Consumer<StampedBuffer> use) {
    StampedBuffer held = scenario.buffers.take(random.nextInt());
    if (held != null) {
      use.accept(held);
    }
    return held != null;
  }

  /// As [#withBuffer], for a buffer that can be leased.
  boolean withHostBuffer(Consumer<StampedBuffer> use) {
    StampedBuffer held = scenario.buffers.take(random.nextInt());
    if (held == null) {
      return false;
    }
    if (!held.buffer().resource().isHostAccessible()) {
      checker.expect(UnsupportedOperationException.class, held.buffer()::lease);
      keep(held);
      return false;
    }
    use.accept(held);
    return true;
  }

  /// Starts work on another thread. Joining the result cannot be interrupted.
  CompletableFuture<?> onAnotherThread(Runnable work) {
    return CompletableFuture.runAsync(work, OTHER_THREAD);
  }
}
