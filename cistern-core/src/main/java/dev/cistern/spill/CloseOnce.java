package dev.cistern.spill;

/// Lets a close run once, or again after an `Error` has cut it short. Thread-safe.
final class CloseOnce {
  /// Not an `AtomicBoolean`: after a `StackOverflowError` there may be no stack left for a call.
  private volatile boolean isClosed;

  /// @param subject what is being closed, for the message
  /// @throws IllegalStateException if another close has finished or is under way
  void run(Object subject, Runnable close) {
    synchronized (this) {
      if (isClosed) {
        throw new IllegalStateException("The " + subject + " is already closed.");
      }
      isClosed = true;
    }
    try {
      close.run();
    } catch (Error fault) {
      isClosed = false;
      throw fault;
    }
  }
}
