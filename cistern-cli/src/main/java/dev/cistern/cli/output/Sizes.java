package dev.cistern.cli.output;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/// Reads and writes sizes such as `4GiB`, `512M` and `1.5G`. Every unit is a power of 1,024.
public final class Sizes implements ITypeConverter<Long> {
  private static final String PREFIXES = "KMGTPE";
  private static final Pattern SIZE =
      Pattern.compile(
          "(?<amount>-?(?:\\d+(?:\\.\\d+)?|\\.\\d+)) ?(?:B|(?<prefix>[KMGTPE])(?<suffix>iB?|B)?)?",
          Pattern.CASE_INSENSITIVE);

  @Override
  public Long convert(String text) {
    Matcher size = SIZE.matcher(text.strip());
    if (!size.matches()) {
      throw refusal(text, "is not a size: write one like 4GiB, 512M, 1.5G or 1048576");
    }
    BigDecimal amount = new BigDecimal(size.group("amount"));
    if (amount.signum() < 0) {
      throw refusal(text, "is negative");
    }
    int power = 0;
    if (size.group("prefix") != null) {
      String prefix = size.group("prefix").toUpperCase(Locale.ROOT);
      if ("B".equalsIgnoreCase(size.group("suffix"))) {
        // Tools disagree on what GB means by 7%, which is more than the pool's whole overhead.
        throw refusal(
            text, "could be decimal or binary: write " + amount + prefix + "iB, or give bytes");
      }
      power = PREFIXES.indexOf(prefix) + 1;
    } else if (amount.stripTrailingZeros().scale() > 0) {
      throw refusal(text, "is not a whole number of bytes: add a unit, as in 1.5GiB");
    }
    BigInteger bytes = amount.multiply(unitBytes(power)).toBigInteger();
    if (bytes.bitLength() >= Long.SIZE) {
      throw refusal(text, "is too large: a size is less than 8EiB");
    }
    return bytes.longValue();
  }

  /// Formats a size that is not negative, as in `6.53 GiB`.
  public static String format(long bytes) {
    int power = (Long.SIZE - 1 - Long.numberOfLeadingZeros(bytes | 1)) / 10;
    BigDecimal amount = BigDecimal.valueOf(bytes).divide(unitBytes(power), 2, RoundingMode.HALF_UP);
    String unit = power == 0 ? "B" : PREFIXES.charAt(power - 1) + "iB";
    return amount.stripTrailingZeros().toPlainString() + " " + unit;
  }

  private static BigDecimal unitBytes(int power) {
    return BigDecimal.valueOf(1L << (10 * power));
  }

  private static TypeConversionException refusal(String text, String problem) {
    return new TypeConversionException("'" + text + "' " + problem);
  }
}
