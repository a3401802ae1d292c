package dev.cistern.cli.output;

import java.math.BigDecimal;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/// Reads times such as `10s`, `500ms` and `1.5m`. A bare number is seconds.
public final class Durations implements ITypeConverter<Duration> {
  private static final Pattern TIME = Pattern.compile("(\\d{1,9}(?:\\.\\d+)?|\\.\\d+) ?([a-z]*)");
  private static final Map<String, Integer> MILLIS_BY_UNIT =
      Map.of("ms", 1, "", 1000, "s", 1000, "m", 60_000, "min", 60_000, "h", 3_600_000);

  @Override
  public Duration convert(String text) {
    Matcher time = TIME.matcher(text.strip().toLowerCase(Locale.ROOT));
    Integer unitMillis = time.matches() ? MILLIS_BY_UNIT.get(time.group(2)) : null;
    if (unitMillis == null) {
      throw new TypeConversionException(
          "'" + text + "' is not a time: write one like 500ms, 10s, 2m or 1h");
    }
    return Duration.ofMillis(
        new BigDecimal(time.group(1)).multiply(BigDecimal.valueOf(unitMillis)).longValue());
  }
}
