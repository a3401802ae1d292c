package dev.cistern.pool.engine;

import dev.cistern.pool.limit.Deadline;
import dev.cistern.pool.limit.Shortage;
import dev.cistern.pool.reclaim.Arbitration;
import dev.cistern.pool.reclaim.Arbitrator;
import dev.cistern.pool.reclaim.Demand;
import dev.cistern.pool.reclaim.Refusal;
import dev.cistern.pool.reclaim.Requester;
import dev.cistern.pool.reclaim.WaitPolicy;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/// The demand for room under a limit, and not for buffers.
record LimitDemand(Requester requester, long byteSize, Supplier<@Nullable Shortage> charge)
    implements Demand {
  @Override
  public @Nullable Refusal attempt(Arbitration request) {
    return requester.refusalOf(byteSize, charge.get());
  }

  /// Returns null once it is met, or why it cannot be.
  @Nullable Refusal resolve(WaitPolicy policy) {
    return Arbitrator.resolveOrCancel(Arbitration.of(this, policy, Deadline.NONE), null);
  }
}
