package dev.cistern.pool.backing;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/// Things known by small numbers, the lowest free number going first. Not thread-safe.
final class IdTable<T> {
  private final List<@Nullable T> items = new ArrayList<>();
  private final BitSet inUse = new BitSet();
  private int size;

  /// Returns the number that the next [#add] will use.
  int nextNumber() {
    return inUse.nextClearBit(0);
  }

  void add(T item) {
    int number = nextNumber();
    if (number == items.size()) {
      items.add(null);
    }
    inUse.set(number);
    items.set(number, item);
    size++;
  }

  T get(int number) {
    return Objects.requireNonNull(items.get(number));
  }

  void remove(int number) {
    items.set(number, null);
    inUse.clear(number);
    size--;
  }

  int size() {
    return size;
  }

  /// Returns a copy, highest number first.
  List<T> descending() {
    return inUse.stream().mapToObj(this::get).toList().reversed();
  }
}
