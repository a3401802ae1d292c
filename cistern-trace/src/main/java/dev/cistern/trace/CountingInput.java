package dev.cistern.trace;

import java.io.IOException;
import java.io.InputStream;

/// Counts the bytes that are read through it. Closing it leaves its source open. Not thread-safe.
final class CountingInput extends InputStream {
  /// Receives the total after each read, and may throw to stop the reading.
  @FunctionalInterface
  interface Listener {
    void reached(long totalBytes) throws IOException;
  }

  private final InputStream source;
  private final Listener listener;
  private long totalBytes;

  CountingInput(InputStream source, Listener listener) {
    this.source = source;
    this.listener = listener;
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
      listener.reached(totalBytes);
    }
    return count;
  }
}
