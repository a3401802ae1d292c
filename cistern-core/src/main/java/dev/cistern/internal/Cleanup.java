package dev.cistern.internal;

import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/// Clean-up that one fault must not cut short.
public final class Cleanup {
  private Cleanup() {}

  /// Runs `action` on every item, and then throws the first fault, if any. It allocates nothing of
  /// its own, so it works on a full heap.
  public static <T> void forEach(List<? extends T> items, Consumer<T> action) {
    Throwable first = null;
    for (int index = 0; index < items.size(); index++) {
      try {
        action.accept(items.get(index));
      } catch (RuntimeException | Error fault) {
        first = merge(first, fault);
      }
    }
    if (first instanceof Error error) {
      throw error;
    }
    if (first != null) {
      throw (RuntimeException) first;
    }
  }

  private static Throwable merge(@Nullable Throwable first, Throwable next) {
    if (first == null || first.equals(next)) {
      return next;
    }
    try {
      first.addSuppressed(next);
    } catch (OutOfMemoryError _) {
      // The other items matter more than this record.
    }
    return first;
  }
}
