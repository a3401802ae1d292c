package dev.cistern.races.soak;

import java.util.ArrayDeque;
import java.util.Deque;

/// Checks and closes several buffers, even if a resource throws on the way. Not thread-safe.
final class Closer implements AutoCloseable {
  private final Judge judge;
  private final Deque<Held> open = new ArrayDeque<>();

  Closer(Judge judge) {
    this.judge = judge;
  }

  void add(Held held) {
    open.add(held);
  }

  @Override
  public void close() {
    Held first = open.poll();
    if (first != null) {
      try (Closer _ = this) {
        first.checkAndClose(judge);
      }
    }
  }
}
