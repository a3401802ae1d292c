package dev.cistern.races.soak;

import java.time.Duration;
import java.util.Arrays;
import java.util.Locale;

/// Tells whether a size, read after each round, stays level. Not thread-safe.
///
/// The first quarter of the readings is warm-up. The lowest of the last quarter may pass the lowest
/// of the second only by an allowance. Noise only adds to a reading, but a leak lifts the floor.
final class Flatness {
  private static final long MIB = 1 << 20;

  /// In a run this short the JVM is still compiling. Longer ones get less allowance for that.
  private static final long SHORT_RUN_SECONDS = 20;

  private final String name;
  private final long allowedBytes;

  /// Made whole at the start, so that it is no growth itself.
  private final long[] readings;

  private int count;

  private Flatness(
      String name, long steadyBytes, long settlingBytes, Duration duration, int mostReadings) {
    this.name = name;
    allowedBytes = steadyBytes + settlingBytes * SHORT_RUN_SECONDS / duration.toSeconds();
    readings = new long[mostReadings];
  }

  static Flatness ofHeap(Duration duration, int mostReadings) {
    return new Flatness("Java heap", MIB, 2 * MIB, duration, mostReadings);
  }

  static Flatness ofResidentMemory(Duration duration, int mostReadings) {
    return new Flatness("resident memory", 8 * MIB, 40 * MIB, duration, mostReadings);
  }

  void add(long bytes) {
    readings[count++] = bytes;
  }

  boolean isFlat() {
    return floorOfQuarter(3) - floorOfQuarter(1) <= allowedBytes;
  }

  String latest() {
    return name + " " + format(readings[count - 1]);
  }

  @Override
  public String toString() {
    return "The %s was %s early and %s late; it may grow by %s."
        .formatted(
            name, format(floorOfQuarter(1)), format(floorOfQuarter(3)), format(allowedBytes));
  }

  private long floorOfQuarter(int index) {
    return Arrays.stream(readings, count * index / 4, count * (index + 1) / 4).min().orElseThrow();
  }

  private static String format(long bytes) {
    return String.format(Locale.ROOT, "%.2f MiB", (double) bytes / MIB);
  }
}
