package dev.cistern.races.soak;

import java.time.Duration;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Consumer;

/// What one operation works with. It belongs to one thread.
record Turn(Judge judge, SplittableRandom random, World world) {
  private static final Executor OTHER_THREAD = Thread::startVirtualThread;
  private static final long LONGEST_WAIT_NANOS = 3_000_000;

  <T> T any(List<T> choices) {
    return World.any(random, choices);
  }

  /// Returns a size from 0 to `largestBytes`, as likely in one doubling as in another.
  long size(long largestBytes) {
    return (long) Math.pow(largestBytes + 1.0, random.nextDouble()) - 1;
  }

  Duration deadline() {
    return Duration.ofNanos(random.nextLong(LONGEST_WAIT_NANOS));
  }

  Stamp stamp(long byteSize) {
    return Stamp.random(random, byteSize);
  }

  /// Leaves a buffer for any thread to find.
  void keep(Held held) {
    world.buffers.put(random, held);
  }

  /// Hands a buffer, if there is one, to `use`, which must close or keep it whatever happens.
  boolean withBuffer(Consumer<Held> use) {
    Held held = world.buffers.take(random.nextInt());
    if (held != null) {
      use.accept(held);
    }
    return held != null;
  }

  /// As [#withBuffer], for a buffer that can be leased.
  boolean withHostBuffer(Consumer<Held> use) {
    Held held = world.buffers.take(random.nextInt());
    if (held == null) {
      return false;
    }
    if (!held.buffer().resource().isHostAccessible()) {
      judge.expect(UnsupportedOperationException.class, held.buffer()::lease);
      keep(held);
      return false;
    }
    use.accept(held);
    return true;
  }

  /// Starts work on another thread. Joining the result cannot be interrupted.
  CompletableFuture<?> elsewhere(Runnable work) {
    return CompletableFuture.runAsync(work, OTHER_THREAD);
  }
}
