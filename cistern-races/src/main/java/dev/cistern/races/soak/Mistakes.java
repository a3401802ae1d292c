package dev.cistern.races.soak;

import dev.cistern.Allocator;
import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.Request;
import dev.cistern.host.Host;
import dev.cistern.pool.MemoryPool;
import dev.cistern.races.soak.Judge.Mistake;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/// The operations that misuse the API. Each mistake must throw, and change nothing.
final class Mistakes {
  private static final int OWN_POOL_BYTES = 1 << 20;

  private Mistakes() {}

  static void closeTwice(Turn turn, Held held) {
    held.checkAndClose(turn.judge());
    LockSupport.parkNanos(1); // Lets another thread be given the same memory.
    turn.judge().expect(IllegalStateException.class, held.buffer()::close);
  }

  static void raceToClose(Turn turn, Held held) {
    AtomicInteger losers = new AtomicInteger();
    Runnable close =
        () -> {
          try {
            held.buffer().close();
          } catch (IllegalStateException _) {
            losers.incrementAndGet();
          } catch (FaultyMemory.Fault _) {
            // Only the winner reaches the resource.
          }
        };
    CompletableFuture<?> rival = turn.elsewhere(close);
    turn.elsewhere(close).join();
    rival.join();
    turn.judge().require(losers.get() == 1, losers + " of two closes threw, instead of one.");
  }

  static void useAfterClose(Turn turn, Held held) {
    MemoryBuffer buffer = held.buffer();
    Lease lease = buffer.lease();
    MemorySegment segment = lease.segment();
    lease.close();
    held.checkAndClose(turn.judge());
    List<Mistake> mistakes =
        List.of(
            () -> segment.set(ValueLayout.JAVA_BYTE, 0, (byte) 0),
            lease::segment,
            lease::close,
            buffer::lease,
            buffer::retain,
            buffer::address,
            () -> buffer.slice(0, 0),
            () -> buffer.fill((byte) 0));
    // The JDK checks an empty segment's bounds before its lifetime.
    mistakes.stream()
        .skip(segment.byteSize() == 0 ? 1 : 0)
        .forEach(mistake -> turn.judge().expect(IllegalStateException.class, mistake));
  }

  static void useOnWrongThread(Turn turn, Held held) {
    Judge judge = turn.judge();
    try (Lease lease = held.buffer().lease()) {
      MemorySegment segment = lease.segment();
      turn.elsewhere(
              () -> {
                judge.expect(WrongThreadException.class, lease::segment);
                judge.expect(WrongThreadException.class, lease::close);
                if (segment.byteSize() > 0) {
                  judge.expect(WrongThreadException.class, () -> segment.fill((byte) 0));
                }
              })
          .join();
      held.stamp().check(judge, segment, "a lease that another thread tried to use");
    }
    turn.keep(held);
  }

  static void passBadArguments(Turn turn, Held held) {
    Judge judge = turn.judge();
    Allocator allocator = turn.any(turn.world().sites).anyWay(turn.random());
    MemoryBuffer buffer = held.buffer();
    judge.expect(IllegalArgumentException.class, () -> allocator.allocate(-1));
    judge.expect(IllegalArgumentException.class, () -> allocator.tryAllocate(Long.MIN_VALUE));
    judge.expect(IllegalArgumentException.class, () -> allocator.child("negative", -1));
    judge.expect(IllegalArgumentException.class, () -> Request.of(1).aligned(48));
    judge.expect(MemoryExhaustedException.class, () -> allocator.allocate(Long.MAX_VALUE));
    judge.expect(IndexOutOfBoundsException.class, () -> buffer.slice(1, buffer.byteSize()));
    judge.expect(IndexOutOfBoundsException.class, () -> buffer.slice(1, Long.MAX_VALUE));
    MemorySegment tooLarge = MemorySegment.ofArray(new byte[(int) buffer.byteSize() + 1]);
    judge.expect(IndexOutOfBoundsException.class, () -> buffer.copyFrom(tooLarge));
    turn.keep(held);
  }

  /// Closes a pool that has a live buffer, and that its siblings under a budget may be asking for
  /// room. The buffer goes on like any other, and the world's audit sees its memory come back.
  static boolean closePoolTooEarly(Turn turn) {
    Judge judge = turn.judge();
    Branch branch = turn.any(turn.world().branches);
    Gauge gauge = new Gauge(judge, "a short-lived pool", OWN_POOL_BYTES, branch.gauge());
    MemoryPool pool =
        MemoryPool.builder(new FaultyMemory(judge, gauge, FaultyMemory.Kind.PAGES, 0))
            .limit(OWN_POOL_BYTES)
            .budget(branch.budget())
            .build();
    Held held;
    try {
      held = Held.stamped(pool.allocate(turn.size(OWN_POOL_BYTES)), turn.random());
    } catch (RuntimeException failure) {
      pool.close();
      throw failure;
    }
    judge.expect(IllegalStateException.class, pool::close);
    judge.expect(IllegalStateException.class, () -> pool.allocate(1));
    turn.keep(held);
    return true;
  }

  /// Changes the byte after a buffer, which in debug mode is a guard's.
  @SuppressWarnings("restricted")
  static boolean overrunGuard(Turn turn) {
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).debug(true).build()) {
      long byteSize = 1 + turn.size(OWN_POOL_BYTES);
      MemoryBuffer buffer = pool.allocate(byteSize);
      MemorySegment bytes = buffer.unsafeSegment().reinterpret(byteSize + 1);
      bytes.set(
          ValueLayout.JAVA_BYTE, byteSize, (byte) ~bytes.get(ValueLayout.JAVA_BYTE, byteSize));
      turn.judge().expect(IllegalStateException.class, buffer::close);
    }
    return true;
  }
}
