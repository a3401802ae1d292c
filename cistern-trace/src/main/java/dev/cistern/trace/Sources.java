package dev.cistern.trace;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;

import dev.cistern.trace.Trace.Format;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/// The devices or pools of one file that hold a buffer, of which one becomes the trace.
final class Sources {
  /// A message stays one readable line.
  private static final int MAX_LISTED = 20;

  private final Format format;
  private final List<EventLog> logs;
  private final List<String> names;

  /// @param advice what to do if there is no allocation, as a clause
  Sources(Format format, Collection<EventLog> all, String advice) throws FormatException {
    this.format = format;
    logs = all.stream().filter(EventLog::hasBuffers).toList();
    if (logs.isEmpty()) {
      throw new FormatException("it holds no allocation; " + advice);
    }
    Map<String, Long> uses = logs.stream().collect(groupingBy(log -> log.name, counting()));
    names =
        logs.stream()
            .map(log -> log.name + (uses.getOrDefault(log.name, 0L) > 1 ? "#" + log.qualifier : ""))
            .toList();
  }

  /// Throws if a reader that has `count` logs so far has too many.
  static void check(int count) throws FormatException {
    if (count > Limits.MAX_SOURCES) {
      throw Limits.exceeded(Limits.MAX_SOURCES, "devices or pools");
    }
  }

  /// Returns the source called `name` or, for null, the busiest.
  Trace take(@Nullable String name) throws FormatException {
    if (name == null) {
      return busiest();
    }
    if (!names.contains(name)) {
      int more = names.size() - MAX_LISTED;
      throw new FormatException(
          "it has no source '%s', only %s%s"
              .formatted(
                  name,
                  String.join(", ", names.stream().limit(MAX_LISTED).toList()),
                  more > 0 ? " and " + more + " more" : ""));
    }
    return trace(names.indexOf(name));
  }

  private Trace busiest() throws FormatException {
    int maxEvents = logs.stream().mapToInt(EventLog::eventCount).max().orElseThrow();
    Trace best = null;
    for (int index = 0; index < logs.size(); index++) {
      if (logs.get(index).eventCount() == maxEvents) {
        Trace trace = trace(index);
        best = best == null || trace.peakLiveBytes() > best.peakLiveBytes() ? trace : best;
      }
    }
    return Objects.requireNonNull(best);
  }

  private Trace trace(int index) throws FormatException {
    return new Trace(new Pairing(logs.get(index)), format, names.get(index), names);
  }
}
