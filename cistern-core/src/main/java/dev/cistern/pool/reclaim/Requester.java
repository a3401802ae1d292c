package dev.cistern.pool.reclaim;

import dev.cistern.pool.limit.BargingTicket;
import dev.cistern.pool.limit.Clock;
import dev.cistern.pool.limit.LimitNode;
import dev.cistern.pool.limit.LimitPath;
import dev.cistern.pool.limit.Quota;
import dev.cistern.pool.limit.Shortage;
import org.jspecify.annotations.Nullable;

/// Who asks for memory: an allocator of a pool, or a reservation, which has no pool.
///
/// @param quota for a reservation, a root of its own
/// @param limit the pool's own limit, or the budget that is asked
public record Requester(@Nullable Participant pool, Quota quota, LimitNode limit, LimitPath path) {
  public static Requester ofLimit(LimitNode limit) {
    return new Requester(
        null,
        new Quota(limit.name(), limit.limitBytes(), null),
        limit,
        new LimitPath(limit.waiters, limit.withAncestors()));
  }

  public Clock clock() {
    return path.waiters.clock;
  }

  /// Tells whether a request without a deadline might pass a waiter.
  public boolean isAwaited() {
    return path.isAwaited() || quota.isAwaited();
  }

  /// Returns the shortage if a waiter lets no more requests without a deadline past.
  public @Nullable Shortage barrier(long byteSize) {
    return isAwaited() ? path.barrier(quota, byteSize) : null;
  }

  /// Counts `byteSize` against the waiters that the calling thread passes, if there are any.
  public @Nullable BargingTicket pass(long byteSize) {
    return isAwaited() ? path.pass(quota, byteSize) : null;
  }

  /// Wakes the first of each queue that this requester is subject to.
  public void wakeWaiters() {
    path.wake();
    quota.wakeFirstWaiters();
  }

  public @Nullable Refusal refusalOf(long byteSize, @Nullable Shortage shortage) {
    return shortage == null ? null : new Refusal(this, byteSize, shortage);
  }
}
