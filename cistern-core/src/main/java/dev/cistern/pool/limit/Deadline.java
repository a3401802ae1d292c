package dev.cistern.pool.limit;

import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/// When a request stops waiting for other threads.
public final class Deadline {
  /// For a caller that gave no time.
  public static final Deadline NONE = new Deadline(null, 0, Long.MAX_VALUE);

  /// For a caller that will not wait.
  public static final Deadline PASSED = new Deadline(null, 0, 0);

  /// How long a request waits, even past its deadline, for another thread's call to a backend, a
  /// disk or a reclaimer. Most such calls are short, and a request that fits must not be refused
  /// because it happened to meet one.
  public static final long GRACE_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

  private final @Nullable Clock clock;
  private final long startNanos;
  private final long timeoutNanos;

  private Deadline(@Nullable Clock clock, long startNanos, long timeoutNanos) {
    this.clock = clock;
    this.startNanos = startNanos;
    this.timeoutNanos = timeoutNanos;
  }

  public static Deadline after(Duration timeout, Clock clock) {
    return new Deadline(
        clock, clock.nanoTime(), Math.max(0, TimeUnit.NANOSECONDS.convert(timeout)));
  }

  /// Tells whether the caller gave a timeout, and so can be interrupted.
  public boolean isTimed() {
    return clock != null;
  }

  public long timeoutNanos() {
    return timeoutNanos;
  }

  public long leftNanos() {
    return clock == null
        ? timeoutNanos
        : Math.max(0, timeoutNanos - (clock.nanoTime() - startNanos));
  }

  public boolean hasPassed() {
    return leftNanos() == 0;
  }
}
