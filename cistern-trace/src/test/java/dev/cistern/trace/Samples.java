package dev.cistern.trace;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.zip.GZIPOutputStream;

/// Writes small files of any format, and lists the columns of their traces.
final class Samples {
  private Samples() {}

  /// The name says nothing of the format.
  static Path write(Path folder, byte[] contents) throws IOException {
    return Files.write(folder.resolve("sample"), contents);
  }

  static Trace read(Path folder, String text) throws IOException, TraceException {
    return Trace.read(Files.writeString(folder.resolve("sample"), text));
  }

  static byte[] gzip(byte[] contents) throws IOException {
    var packed = new ByteArrayOutputStream();
    try (OutputStream out = new GZIPOutputStream(packed)) {
      out.write(contents);
    }
    return packed.toByteArray();
  }

  static List<String> owners(Trace trace) {
    return IntStream.range(0, trace.bufferCount()).mapToObj(trace::owner).toList();
  }

  static int[] streams(Trace trace) {
    return IntStream.range(0, trace.eventCount()).map(trace::stream).toArray();
  }

  /// What is unknown is -1.
  static long[] byEvent(Trace trace, IntFunction<OptionalLong> column) {
    return IntStream.range(0, trace.eventCount())
        .mapToLong(e -> column.apply(e).orElse(-1))
        .toArray();
  }
}
