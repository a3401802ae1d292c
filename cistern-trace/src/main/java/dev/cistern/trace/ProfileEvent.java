package dev.cistern.trace;

import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;

/// The fields that the reader needs from one event of a profiler's trace. They may come in any
/// order. One object is reused for every event of a file. Not thread-safe.
final class ProfileEvent {
  private static final Set<String> ARGUMENTS =
      Set.of("Device Type", "Device Id", "Addr", "Bytes", "Total Allocated", "Total Reserved");

  private static final long NO_TIME = Long.MIN_VALUE;

  /// The year 2096, which leaves room to add or subtract two times in nanoseconds.
  private static final double MAX_MICROS = 4e15;

  private final JsonParser json;
  private final Map<String, Object> arguments = new HashMap<>();
  private long startNanos;
  private long durationNanos;
  String name = "";
  String category = "";
  String process = "";
  String thread = "";

  ProfileEvent(JsonParser json) {
    this.json = json;
  }

  /// Reads the object that the parser has just opened.
  void read() {
    name = "";
    category = "";
    process = "";
    thread = "";
    startNanos = NO_TIME;
    durationNanos = NO_TIME;
    arguments.clear();
    for (String key = json.nextName(); key != null; key = json.nextName()) {
      json.nextToken();
      switch (key) {
        case "name" -> name = json.getValueAsString("");
        case "cat" -> category = json.getValueAsString("");
        case "pid" -> process = json.getValueAsString("");
        case "tid" -> thread = json.getValueAsString("");
        case "ts" -> startNanos = nanos();
        case "dur" -> durationNanos = nanos();
        case "args" -> readArguments();
        default -> {}
      }
      json.skipChildren();
    }
  }

  boolean isSpan() {
    return startNanos != NO_TIME && durationNanos >= 0;
  }

  long startNanos() throws FormatException {
    if (startNanos == NO_TIME) {
      throw wrong("has no 'ts' that is a time in microseconds");
    }
    return startNanos;
  }

  long endNanos() {
    return startNanos + durationNanos;
  }

  boolean has(String argument) {
    return arguments.containsKey(argument);
  }

  long number(String argument) throws FormatException {
    return switch (arguments.get(argument)) {
      case Integer small -> small;
      case Long large -> large;
      case null -> throw wrong("has no '" + argument + "'");
      default -> throw wrong("has a '" + argument + "' that is not a whole number of 64 bits");
    };
  }

  FormatException wrong(String predicate) {
    return new FormatException(
        String.format(
            Locale.ROOT,
            "the %s event that ends on line %,d %s",
            name,
            json.currentLocation().getLineNr(),
            predicate));
  }

  private void readArguments() {
    if (json.isExpectedStartObjectToken()) {
      for (String key = json.nextName(); key != null; key = json.nextName()) {
        JsonToken value = json.nextToken();
        if (ARGUMENTS.contains(key)) {
          arguments.put(key, value == JsonToken.VALUE_NUMBER_INT ? json.getNumberValue() : value);
        }
        json.skipChildren();
      }
    }
  }

  /// A double cannot hold the nanoseconds of a time since 1970, and their order matters.
  private long nanos() {
    if (json.hasToken(JsonToken.VALUE_NUMBER_INT)) {
      Number micros = json.getNumberValue();
      return Math.abs(micros.doubleValue()) < MAX_MICROS ? micros.longValue() * 1000 : NO_TIME;
    }
    if (!json.hasToken(JsonToken.VALUE_NUMBER_FLOAT)) {
      return NO_TIME;
    }
    double micros = json.isNaN() ? MAX_MICROS : Math.abs(Double.parseDouble(json.getString()));
    if (micros < 1e-3) {
      return 0;
    }
    return micros < MAX_MICROS ? json.getDecimalValue().movePointRight(3).longValue() : NO_TIME;
  }
}
