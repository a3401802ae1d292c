package dev.cistern.races.soak;

import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/// Slots through which workers pass objects to each other. A thread owns what it takes out.
/// Thread-safe.
final class Slots<T> {
  private final AtomicReferenceArray<@Nullable T> slots;
  private final Consumer<T> discard;

  Slots(int count, Consumer<T> discard) {
    slots = new AtomicReferenceArray<>(count);
    this.discard = discard;
  }

  /// Puts a thing in a random slot, and discards what was there.
  void put(SplittableRandom random, T thing) {
    T displaced = slots.getAndSet(random.nextInt(slots.length()), thing);
    if (displaced != null) {
      discard.accept(displaced);
    }
  }

  /// Returns what the first full slot from `start` has, or null if all are empty.
  @Nullable T take(int start) {
    for (int step = 0; step < slots.length(); step++) {
      T thing = slots.getAndSet(Math.floorMod(start + step, slots.length()), null);
      if (thing != null) {
        return thing;
      }
    }
    return null;
  }

  void drain(Consumer<T> to) {
    for (T thing = take(0); thing != null; thing = take(0)) {
      to.accept(thing);
    }
  }
}
