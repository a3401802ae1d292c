package dev.cistern.trace;

import java.math.BigInteger;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/// An unpickled value that knows its path from the root, so that an error can name it:
/// `segments[2].size`.
final class PickleNode {
  private final @Nullable Object value;
  private final @Nullable PickleNode parent;

  /// The key or index under which the parent holds this.
  private final Object step;

  private PickleNode(@Nullable Object value, @Nullable PickleNode parent, Object step) {
    this.value = value;
    this.parent = parent;
    this.step = step;
  }

  static PickleNode root(@Nullable Object value) {
    return new PickleNode(value, null, "the top level");
  }

  boolean isList() {
    return value instanceof List;
  }

  /// Tells whether this is a dict in which `key` has a value other than `None`.
  boolean has(String key) {
    return value instanceof Map<?, ?> dict && dict.get(key) != null;
  }

  PickleNode get(String key) throws FormatException {
    if (!(value instanceof Map<?, ?> dict)) {
      throw wrong("is not a dict");
    }
    if (!has(key)) {
      throw wrong("has no '" + key + "'");
    }
    return new PickleNode(dict.get(key), this, key);
  }

  PickleNode get(int index) throws FormatException {
    return new PickleNode(list().get(index), this, index);
  }

  int length() throws FormatException {
    return list().size();
  }

  String text() throws FormatException {
    if (value instanceof String text) {
      return text;
    }
    throw wrong("is not a string");
  }

  /// Returns a whole number that is not negative, as sizes, addresses and indexes are.
  long nonNegative() throws FormatException {
    long number =
        switch (value) {
          case Integer small -> small;
          case Long large -> large;
          case BigInteger _ -> throw wrong("overflows 64 bits");
          case null, default -> throw wrong("is not a whole number");
        };
    if (number < 0) {
      throw wrong("is negative: " + number);
    }
    return number;
  }

  /// Returns the text under `key`, or an empty one if something else or nothing is there.
  String textOrEmpty(String key) {
    return value instanceof Map<?, ?> dict && dict.get(key) instanceof String text ? text : "";
  }

  /// Returns the whole number under `key`, or 0 if something else or nothing is there.
  long numberOrZero(String key) {
    return value instanceof Map<?, ?> dict && dict.get(key) instanceof Number number
        ? number.longValue()
        : 0;
  }

  /// Returns the raw value. Use it only to tell, by identity, whether it was seen before.
  @Nullable Object identity() {
    return value;
  }

  FormatException wrong(String predicate) {
    return new FormatException(path() + " " + predicate);
  }

  private List<?> list() throws FormatException {
    if (value instanceof List<?> list) {
      return list;
    }
    throw wrong("is not a list");
  }

  private String path() {
    String above = parent == null || parent.parent == null ? "" : parent.path();
    if (step instanceof Integer) {
      return above + "[" + step + "]";
    }
    return above.isEmpty() ? step.toString() : above + "." + step;
  }
}
