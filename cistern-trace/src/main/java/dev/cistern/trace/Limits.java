package dev.cistern.trace;

import java.util.Locale;
import java.util.regex.Pattern;

/// How much a file may hold. Each limit is far above what a real run writes.
final class Limits {
  /// Applies both to the stored file and to its decompressed contents.
  static final long MAX_FILE_BYTES = 64L << 30;

  /// Real traces unpack to 10 to 40 times their size.
  static final int MAX_COMPRESSION_RATIO = 500;

  /// Below this, unpacking is quick whatever the ratio.
  static final long RATIO_EXEMPT_BYTES = 64L << 20;

  /// Applies to each device or pool. With the events that pairing adds, the count still fits an
  /// int.
  static final int MAX_EVENTS = 500_000_000;

  static final int MAX_SOURCES = 100_000;

  /// A profiler's file is nested 6 deep.
  static final int MAX_JSON_DEPTH = 200;

  /// Applies to strings that are read. Skipped strings may have any length.
  static final int MAX_JSON_STRING_CHARS = 1_000_000;

  /// A deeper stack loses its outer frames.
  static final int MAX_STACK_FRAMES = 256;

  /// A longer name is cut. C++ templates reach thousands of characters.
  static final int MAX_NAME_CHARS = 300;

  private static final Pattern CONTROLS = Pattern.compile("\\p{Cc}+");

  private Limits() {}

  static FormatException exceeded(long max, String things) {
    return new FormatException(
        String.format(Locale.ROOT, "it has more than %,d %s, which is the limit", max, things));
  }

  /// Returns a name from a file as one short line, with no control character that a terminal would
  /// act on.
  static String name(String text) {
    return line(text, MAX_NAME_CHARS);
  }

  static String line(String text, int maxChars) {
    return CONTROLS.matcher(cut(text, maxChars)).replaceAll(" ");
  }

  /// Returns `text`, or its start and an ellipsis if it has more than `maxChars`.
  static String cut(String text, int maxChars) {
    if (text.length() <= maxChars) {
      return text;
    }
    int end = Character.isLowSurrogate(text.charAt(maxChars)) ? maxChars - 1 : maxChars;
    return text.substring(0, end) + "...";
  }
}
