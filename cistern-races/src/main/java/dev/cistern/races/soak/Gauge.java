package dev.cistern.races.soak;

import dev.cistern.pool.Budget;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/// The soak's own count of what is taken under one limit, in a tree that mirrors pools and budgets.
/// Bytes are counted after the core charges them and uncounted before it refunds them, so a count
/// above the limit is never a false alarm. Thread-safe.
///
/// A request may be charged just before its limit drops. So a moved limit binds only the operations
/// that began after the move had ended, and the first limit, which is the highest, binds the rest.
final class Gauge {
  private record Limit(long bytes, long sinceMove) {}

  private static final AtomicLong MOVES = new AtomicLong();
  private static final ThreadLocal<Long> MOVES_AT_START = ThreadLocal.withInitial(() -> 0L);

  final long highestBytes;
  private final Judge judge;
  private final String name;
  private final @Nullable Gauge parent;
  private final AtomicLong takenBytes = new AtomicLong();
  private final AtomicBoolean isMoving = new AtomicBoolean();
  private volatile Limit limit;

  Gauge(Judge judge, String name, long limitBytes, @Nullable Gauge parent) {
    this.judge = judge;
    this.name = name;
    this.parent = parent;
    highestBytes = limitBytes;
    limit = new Limit(limitBytes, 0);
  }

  /// Notes that the calling thread begins an operation.
  static void beginOperation() {
    MOVES_AT_START.set(MOVES.get());
  }

  void take(long byteSize) {
    long taken = takenBytes.addAndGet(byteSize);
    Limit now = limit;
    long binding = now.sinceMove() <= MOVES_AT_START.get() ? now.bytes() : highestBytes;
    if (taken > binding) {
      judge.fail("A limit was passed: %s has %d bytes of %d.".formatted(name, taken, binding));
    }
    if (parent != null) {
      parent.take(byteSize);
    }
  }

  void give(long byteSize) {
    judge.require(takenBytes.addAndGet(-byteSize) >= 0, "More was given back than was taken.");
    if (parent != null) {
      parent.give(byteSize);
    }
  }

  long takenBytes() {
    return takenBytes.get();
  }

  /// Moves this limit and the budget's together, unless another thread is doing so.
  void move(Budget budget, long limitBytes) {
    if (isMoving.compareAndSet(false, true)) {
      limit = new Limit(highestBytes, 0);
      try {
        budget.setLimit(limitBytes);
      } finally {
        limit = new Limit(limitBytes, MOVES.incrementAndGet());
        isMoving.set(false);
      }
    }
  }
}
