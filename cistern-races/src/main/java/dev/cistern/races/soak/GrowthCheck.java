package dev.cistern.races.soak;

import java.time.Duration;
import java.util.Arrays;
import java.util.Locale;

/// Tells whether a size, read after each round, stays level. Not thread-safe.
///
/// The first quarter of the readings is warm-up. The minimum of the last quarter may exceed the
/// minimum of the second only by an allowance. Minimums are compared because noise only raises
/// single readings, while a leak raises them all.
final class GrowthCheck {
  private static final long MIB = 1 << 20;

  /// In a run this short the JVM is still compiling. Longer ones get less allowance for that.
  private static final long SHORT_RUN_SECONDS = 20;

  private final String name;
  private final long allowedBytes;

  /// Allocated at full size at the start, so that it does not count as growth itself.
  private final long[] readings;

  private int count;

  private GrowthCheck(
      String name, long steadyBytes, long settlingBytes, Duration duration, int maxReadings) {
    this.name = name;
    allowedBytes = steadyBytes + settlingBytes * SHORT_RUN_SECONDS / duration.toSeconds();
    readings = new long[maxReadings];
  }

  static GrowthCheck ofHeap(Duration duration, int maxReadings) {
    return new GrowthCheck("Java heap", MIB, 2 * MIB, duration, maxReadings);
  }

  static GrowthCheck ofResidentMemory(Duration duration, int maxReadings) {
    return new GrowthCheck("resident memory", 8 * MIB, 40 * MIB, duration, maxReadings);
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
