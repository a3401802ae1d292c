package dev.cistern.trace;

/// Builds small profiler traces.
final class Profiles {
  private Profiles() {}

  static String of(String... events) {
    return "{\"deviceProperties\": [{\"id\": 0}], \"traceEvents\": [\n%s\n], \"traceName\": \"t\"}"
        .formatted(String.join(",\n", events));
  }

  /// On `cuda:0`, from thread 1.
  static String memory(Object micros, long address, Object bytes) {
    return memory(micros, address, bytes, "\"Device Type\": 1, \"Device Id\": 0");
  }

  static String memory(Object micros, long address, Object bytes, String moreArguments) {
    return """
    {"ph": "i", "name": "[memory]", "pid": 9, "tid": 1, "ts": %s, \
    "args": {"Addr": %s, "Bytes": %s, %s}}\
    """
        .formatted(micros, address, bytes, moreArguments);
  }

  static String span(String category, String name, int thread, long micros, long durationMicros) {
    return """
    {"ph": "X", "cat": "%s", "name": "%s", "pid": 9, "tid": "%s", "ts": %s, "dur": %s, \
    "args": {"Input Dims": [[2, 3], []]}}\
    """
        .formatted(category, name, thread, micros, durationMicros);
  }
}
