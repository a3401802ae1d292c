package dev.cistern.races.soak;

import java.util.ArrayDeque;
import java.util.Deque;

/// Checks and closes several buffers, even if a resource throws on the way. Not thread-safe.
final class Closer implements AutoCloseable {
  private final Checker checker;
  private final Deque<StampedBuffer> open = new ArrayDeque<>();

  Closer(Checker checker) {
    this.checker = checker;
  }

  void add(StampedBuffer held) {
    open.add(held);
  }

  @Override
  public void close() {
    StampedBuffer first = open.poll();
    if (first != null) {
      try (Closer _ = this) {
        first.checkAndClose(checker);
      }
    }
  }
}
