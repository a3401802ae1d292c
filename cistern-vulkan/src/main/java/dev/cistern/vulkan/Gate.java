package dev.cistern.vulkan;

import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;

/// Keeps a handle from being destroyed under a call that is using it. Thread-safe.
final class Gate {
  /// Ends one passage.
  interface Pass extends AutoCloseable {
    @Override
    void close();
  }

  private final Semaphore passes = new Semaphore(Integer.MAX_VALUE);
  private final Pass pass = passes::release;
  private volatile boolean isShut;

  /// For the gate of a device.
  Pass pass() {
    if (tryPass() == null) {
      throw new IllegalStateException("This Vulkan device is closed.");
    }
    return pass;
  }

  @Nullable Pass tryPass() {
    return !isShut && passes.tryAcquire() ? pass : null;
  }

  /// Returns once nobody is passing, and nobody can.
  synchronized void shut() {
    if (!isShut) {
      isShut = true;
      passes.acquireUninterruptibly(Integer.MAX_VALUE);
    }
  }
}
