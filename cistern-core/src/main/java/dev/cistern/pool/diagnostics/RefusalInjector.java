package dev.cistern.pool.diagnostics;

import dev.cistern.MemoryExhaustedException.Reason;
import dev.cistern.pool.limit.Rule;
import dev.cistern.pool.limit.Shortage;
import org.jspecify.annotations.Nullable;

/// Counts a pool's requests down to the one that a test wants refused.
public final class RefusalInjector {
  private final String poolName;
  private volatile long requestsLeft;

  public RefusalInjector(String poolName) {
    this.poolName = poolName;
  }

  public boolean isArmed() {
    return requestsLeft > 0;
  }

  public synchronized void arm(long nth) {
    requestsLeft = nth;
  }

  /// Counts one request, and returns its shortage if it is the one.
  public @Nullable Shortage count() {
    if (!isArmed() || !countDown()) {
      return null;
    }
    String violation = "injectRefusal chose this request";
    return new Shortage(
        new Rule(poolName, Long.MAX_VALUE, violation, "Ask again", Reason.INJECTED), 0);
  }

  private synchronized boolean countDown() {
    long before = requestsLeft;
    requestsLeft = Math.max(0, before - 1);
    return before == 1;
  }
}
