package dev.cistern.pool.reclaim;

import java.util.concurrent.CancellationException;
import org.jspecify.annotations.Nullable;

/// A caller's whole request for memory, which can be made again and again.
@FunctionalInterface
public interface Errand {
  /// Returns null if it got what it wanted. Otherwise it holds nothing.
  @Nullable Refusal attempt() throws InterruptedException;

  /// Throws if what it is for has been closed. Called with a wake-up pending, so it takes no lock.
  default void requireOpen() {}

  /// Makes the attempt, and again for as long as users' reclaimers free memory.
  default @Nullable Refusal insist() throws InterruptedException {
    Appeal appeal = new Appeal();
    Refusal denial;
    do {
      denial = attempt();
    } while (denial != null && appeal.ask(denial));
    return denial;
  }

  /// Runs it for a caller who gave no deadline, and throws the refusal if there is one.
  default void runNow() {
    try {
      Refusal denial = insist();
      if (denial != null) {
        throw denial.exception();
      }
    } catch (InterruptedException interrupt) {
      throw cancelled(interrupt);
    }
  }

  /// Returns what a method that cannot throw an interrupt throws instead, and keeps the interrupt.
  static CancellationException cancelled(InterruptedException interrupt) {
    Thread.currentThread().interrupt();
    CancellationException cancelled =
        new CancellationException("Interrupted while data was being moved. None was lost.");
    cancelled.initCause(interrupt);
    return cancelled;
  }
}
