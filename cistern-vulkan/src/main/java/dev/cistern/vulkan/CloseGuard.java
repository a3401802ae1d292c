package dev.cistern.vulkan;

import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;

/// Keeps a Vulkan handle from being destroyed while a call is using it. Each such call holds a
/// permit, and the handle's owner closes the guard before it destroys the handle. Thread-safe.
final class CloseGuard {
  /// The right to use the handle until the permit is closed.
  interface Permit extends AutoCloseable {
    @Override
    void close();
  }

  private final Semaphore permits = new Semaphore(Integer.MAX_VALUE);
  private final Permit permit = permits::release;
  private volatile boolean isClosed;

  /// Returns a permit to use a device.
  ///
  /// @throws IllegalStateException if this guard is closed
  Permit acquire() {
    if (tryAcquire() == null) {
      throw new IllegalStateException("This Vulkan device is closed.");
    }
    return permit;
  }

  /// Returns a permit, or null if this guard is closed.
  @Nullable Permit tryAcquire() {
    return !isClosed && permits.tryAcquire() ? permit : null;
  }

  /// Refuses new permits, and waits until the outstanding ones are closed.
  synchronized void close() {
    if (!isClosed) {
      isClosed = true;
      permits.acquireUninterruptibly(Integer.MAX_VALUE);
    }
  }
}
