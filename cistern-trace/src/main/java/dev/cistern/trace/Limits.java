package dev.cistern.trace;

import java.util.Locale;
import java.util.regex.Pattern;

/// How much a file may hold. Each limit is far above what a real run writes.
final class Limits {
  /// As stored, and also unpacked.
  static final long FILE_BYTES = 64L << 30;

  /// Real traces unpack to 10 to 40 times their size.
  static final int UNPACKED_PER_PACKED_BYTE = 500;

  /// Below this, unpacking is quick whatever the ratio.
  static final long FREELY_UNPACKED_BYTES = 64L << 20;

  /// Of one device or pool. With the events that pairing adds, the count still fits an int.
  static final int EVENTS = 500_000_000;

  static final int SOURCES = 100_000;

  /// A profiler's file is nested 6 deep.
  static final int JSON_DEPTH = 200;

  /// Of a string that is read. Those that are passed over may have any length.
  static final int JSON_STRING_CHARS = 1_000_000;

  /// A deeper stack loses its outer frames.
  static final int STACK_FRAMES = 256;

  /// A longer name is cut. C++ templates reach thousands of characters.
  static final int NAME_CHARS = 300;

  private static final Pattern CONTROLS = Pattern.compile("\\p{Cc}+");

  private Limits() {}

  static FormatException exceeded(long most, String things) {
    return new FormatException(
        String.format(Locale.ROOT, "it has more than %,d %s, which is the limit", most, things));
  }

  /// Returns a name from a file as one short line, which a terminal takes for no command.
  static String name(String text) {
    return line(text, NAME_CHARS);
  }

  static String line(String text, int mostChars) {
    return CONTROLS.matcher(cut(text, mostChars)).replaceAll(" ");
  }

  /// Returns `text`, or its start and an ellipsis if it has more than `mostChars`.
  static String cut(String text, int mostChars) {
    if (text.length() <= mostChars) {
      return text;
    }
    int end = Character.isLowSurrogate(text.charAt(mostChars)) ? mostChars - 1 : mostChars;
    return text.substring(0, end) + "...";
  }
}
