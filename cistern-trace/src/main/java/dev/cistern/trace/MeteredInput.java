package dev.cistern.trace;

import java.io.IOException;
import java.io.InputStream;

/// Counts the bytes that are read through it. Closing it leaves its source open. Not thread-safe.
final class MeteredInput extends InputStream {
  /// Hears the total after each read, and may stop the reading.
  @FunctionalInterface
  interface Meter {
    void reached(long totalBytes) throws IOException;
  }

  private final InputStream source;
  private final Meter meter;
  private long totalBytes;

  MeteredInput(InputStream source, Meter meter) {
    this.source = source;
    this.meter = meter;
  }

  long totalBytes() {
    return totalBytes;
  }

  @Override
  public int read() throws IOException {
    byte[] one = new byte[1];
    return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
  }

  @Override
  public int read(byte[] target, int offset, int length) throws IOException {
    int count = source.read(target, offset, length);
    if (count > 0) {
      totalBytes += count;
      meter.reached(totalBytes);
    }
    return count;
  }
}
