package dev.cistern.cli.output;

import java.io.PrintWriter;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.json.JsonMapper;

/// A command's results. Each is added once for both forms of output: a key and a value for JSON,
/// and a label and a text for the table.
public final class Results {
  private final Map<String, @Nullable Object> valuesByKey = new LinkedHashMap<>();
  private final Map<String, String> textsByLabel = new LinkedHashMap<>();

  public Results add(String key, @Nullable Object value, String label, String text) {
    return value(key, value).line(label, text);
  }

  /// Adds an entry to the JSON only.
  public Results value(String key, @Nullable Object value) {
    valuesByKey.put(key, value);
    return this;
  }

  /// Adds a line to the table only.
  public Results line(String label, String text) {
    textsByLabel.put(label, text);
    return this;
  }

  public Results text(String key, String label, String text) {
    return add(key, text, label, text);
  }

  public Results count(String key, String label, long count) {
    return add(key, count, label, format(count));
  }

  public Results bytes(String key, String label, long bytes) {
    return add(key, bytes, label, Sizes.format(bytes));
  }

  /// Adds both peaks, and in the table their ratio, which is what pooling costs.
  public Results peaks(long liveBytes, long heldBytes) {
    String held = Sizes.format(heldBytes);
    if (liveBytes > 0) {
      held += String.format(Locale.ROOT, " (%.3fx live)", (double) heldBytes / liveBytes);
    }
    return bytes("peakLiveBytes", "Peak live", liveBytes)
        .add("peakHeldBytes", heldBytes, "Peak held", held);
  }

  public Results seconds(long nanos) {
    double seconds = Math.round(nanos / 1e6) / 1e3;
    return add("seconds", seconds, "Time", String.format(Locale.ROOT, "%.2f s", seconds));
  }

  public void print(PrintWriter out, boolean asJson) {
    if (asJson) {
      out.println(JsonMapper.shared().writeValueAsString(valuesByKey));
      return;
    }
    int width = textsByLabel.keySet().stream().mapToInt(String::length).max().orElse(0);
    textsByLabel.forEach(
        (label, text) -> out.println(label + " ".repeat(width - label.length() + 2) + text));
  }

  public static String format(long count) {
    return String.format(Locale.ROOT, "%,d", count);
  }
}
