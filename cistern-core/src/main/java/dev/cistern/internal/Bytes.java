package dev.cistern.internal;

import java.math.BigDecimal;
import java.math.RoundingMode;

/// Checks, rounds and words byte counts.
public final class Bytes {
  private static final String[] UNITS = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};

  /// No machine addresses more, and sums of such sizes cannot overflow.
  public static final long LARGEST_REQUEST = 1L << 47;

  private Bytes() {}

  /// Returns `bytes`, or throws `IllegalArgumentException` naming `what` if it is negative.
  public static long requireNonNegative(long bytes, String what) {
    if (bytes < 0) {
      throw new IllegalArgumentException(what + " is negative: " + bytes);
    }
    return bytes;
  }

  /// Returns `byteAlignment`, or throws `IllegalArgumentException` unless it is a power of two.
  public static long requireAlignment(long byteAlignment) {
    if (byteAlignment <= 0 || Long.bitCount(byteAlignment) != 1) {
      throw new IllegalArgumentException("The alignment is not a power of two: " + byteAlignment);
    }
    return byteAlignment;
  }

  /// Rounds up to a multiple of a power of two.
  public static long alignUp(long value, long powerOfTwo) {
    return (value + powerOfTwo - 1) & -powerOfTwo;
  }

  /// Rounds a value from 1 to 2^62 up to a power of two.
  public static long powerOfTwoAtLeast(long value) {
    return 1L << (Long.SIZE - Long.numberOfLeadingZeros(value - 1));
  }

  /// Adds two counts that are not negative, stopping at `Long.MAX_VALUE`.
  public static long saturatedSum(long a, long b) {
    return a + b < 0 ? Long.MAX_VALUE : a + b;
  }

  /// Words a count, such as `7.7 GiB`.
  public static String format(long bytes) {
    return format(bytes, RoundingMode.HALF_UP);
  }

  /// Words a count so that the words are never less than it, as advice on a limit must be.
  public static String formatAtLeast(long bytes) {
    return format(bytes, RoundingMode.UP);
  }

  private static String format(long bytes, RoundingMode rounding) {
    int unit = (63 - Long.numberOfLeadingZeros(bytes | 1)) / 10;
    BigDecimal amount =
        BigDecimal.valueOf(bytes).divide(BigDecimal.valueOf(1L << (10 * unit)), 1, rounding);
    return amount.stripTrailingZeros().toPlainString() + " " + UNITS[unit];
  }
}
