package dev.cistern.races.soak;

import dev.cistern.Allocator;
import dev.cistern.LeakException;
import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.Request;
import dev.cistern.host.Host;
import dev.cistern.pool.MemoryPool;
import dev.cistern.races.soak.Checker.Misuse;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/// The operations that misuse the API. Each misuse must throw, and change nothing.
final class MisuseOperations {
  private static final int OWN_POOL_BYTES = 1 << 20;

  private MisuseOperations() {}

  static void closeTwice(OperationContext context, StampedBuffer held) {
    held.checkAndClose(context.checker());
    LockSupport.parkNanos(1); // Lets another thread be given the same memory.
    context.checker().expect(IllegalStateException.class, held.buffer()::close);
  }

  static void raceToClose(OperationContext context, StampedBuffer held) {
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
    CompletableFuture<?> rival = context.onAnotherThread(close);
    context.onAnotherThread(close).join();
    rival.join();
    context.checker().require(losers.get() == 1, losers + " of two closes threw, instead of one.");
  }

  static void useAfterClose(OperationContext context, StampedBuffer held) {
    MemoryBuffer buffer = held.buffer();
    Lease lease = buffer.lease();
    MemorySegment segment = lease.segment();
    lease.close();
    held.checkAndClose(context.checker());
    List<Misuse> misuses =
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
    misuses.stream()
        .skip(segment.byteSize() == 0 ? 1 : 0)
        .forEach(misuse -> context.checker().expect(IllegalStateException.class, misuse));
  }

  static void useOnWrongThread(OperationContext context, StampedBuffer held) {
    Checker checker = context.checker();
    try (Lease lease = held.buffer().lease()) {
      MemorySegment segment = lease.segment();
      context
          .onAnotherThread(
              () -> {
                checker.expect(WrongThreadException.class, lease::segment);
                checker.expect(WrongThreadException.class, lease::close);
                if (segment.byteSize() > 0) {
                  checker.expect(WrongThreadException.class, () -> segment.fill((byte) 0));
                }
              })
          .join();
      held.stamp().check(checker, segment, "a lease that another thread tried to use");
    }
    context.keep(held);
  }

  static void passBadArguments(OperationContext context, StampedBuffer held) {
    Checker checker = context.checker();
    Allocator allocator = context.any(context.scenario().pools).anyAllocator(context.random());
    MemoryBuffer buffer = held.buffer();
    checker.expect(IllegalArgumentException.class, () -> allocator.allocate(-1));
    checker.expect(IllegalArgumentException.class, () -> allocator.tryAllocate(Long.MIN_VALUE));
    checker.expect(IllegalArgumentException.class, () -> allocator.child("negative", -1));
    checker.expect(IllegalArgumentException.class, () -> Request.of(1).aligned(48));
    checker.expect(MemoryExhaustedException.class, () -> allocator.allocate(Long.MAX_VALUE));
    checker.expect(IndexOutOfBoundsException.class, () -> buffer.slice(1, buffer.byteSize()));
    checker.expect(IndexOutOfBoundsException.class, () -> buffer.slice(1, Long.MAX_VALUE));
    MemorySegment tooLarge = MemorySegment.ofArray(new byte[(int) buffer.byteSize() + 1]);
    checker.expect(IndexOutOfBoundsException.class, () -> buffer.copyFrom(tooLarge));
    context.keep(held);
  }

  /// Closes a pool that has a live buffer, and that its siblings under a budget may be asking for
  /// room. The buffer goes on like any other, and the scenario's audit checks that its memory is
  /// released.
  static boolean closePoolTooEarly(OperationContext context) {
    Checker checker = context.checker();
    TrackedBudget trackedBudget = context.any(context.scenario().budgets);
    ShadowCounter counter =
        new ShadowCounter(checker, "a short-lived pool", OWN_POOL_BYTES, trackedBudget.counter());
    MemoryPool pool =
        MemoryPool.builder(new FaultyMemory(checker, counter, FaultyMemory.Kind.PAGES, 0))
            .limit(OWN_POOL_BYTES)
            .budget(trackedBudget.budget())
            .build();
    StampedBuffer held;
    try {
      held = StampedBuffer.stamped(pool.allocate(context.size(OWN_POOL_BYTES)), context.random());
    } catch (RuntimeException failure) {
      pool.close();
      throw failure;
    }
    checker.expect(LeakException.class, pool::close);
    checker.expect(IllegalStateException.class, () -> pool.allocate(1));
    context.keep(held);
    return true;
  }

  /// Changes the byte after a buffer, which in debug mode is a guard's.
  @SuppressWarnings("restricted")
  static boolean overrunGuard(OperationContext context) {
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).debug(true).build()) {
      long byteSize = 1 + context.size(OWN_POOL_BYTES);
      MemoryBuffer buffer = pool.allocate(byteSize);
      MemorySegment bytes = buffer.unsafeSegment().reinterpret(byteSize + 1);
      bytes.set(
          ValueLayout.JAVA_BYTE, byteSize, (byte) ~bytes.get(ValueLayout.JAVA_BYTE, byteSize));
      context.checker().expect(IllegalStateException.class, buffer::close);
    }
    return true;
  }
}
