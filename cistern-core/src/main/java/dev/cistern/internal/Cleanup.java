package dev.cistern.internal;

import java.util.function.Consumer;

/// Clean-up that one fault must not cut short.
public final class Cleanup {
  private Cleanup() {}

  /// Runs `action` on every item, and then throws the first fault, if any.
  public static <T> void forEach(Iterable<T> items, Consumer<T> action) {
    RuntimeException first = null;
    for (T item : items) {
      try {
        action.accept(item);
      } catch (RuntimeException fault) {
        if (first == null) {
          first = fault;
        } else if (!first.equals(fault)) {
          first.addSuppressed(fault);
        }
      }
    }
    if (first != null) {
      throw first;
    }
  }
}
