package dev.cistern.trace;

import java.io.IOException;
import java.io.InputStream;
import java.util.Locale;

/// The bytes of a pickle, buffered and counted. Not thread-safe.
///
/// A pickle ends with a STOP opcode, so reaching the end of the file is an error, and throws. The
/// library would take the usual -1 for an operand.
final class PickleInput extends InputStream {
  private final InputStream source;
  private final byte[] buffer = new byte[1 << 16];
  private long bufferOffset;
  private int next;
  private int end;

  PickleInput(InputStream source) {
    this.source = source;
  }

  /// Returns how many bytes have been read.
  long offset() {
    return bufferOffset + next;
  }

  @Override
  public int read() throws IOException {
    fill();
    return Byte.toUnsignedInt(buffer[next++]);
  }

  @Override
  public int read(byte[] target, int offset, int length) throws IOException {
    if (length == 0) {
      return 0;
    }
    fill();
    int count = Math.min(length, end - next);
    System.arraycopy(buffer, next, target, offset, count);
    next += count;
    return count;
  }

  private void fill() throws IOException {
    if (next < end) {
      return;
    }
    bufferOffset += end;
    next = 0;
    end = source.readNBytes(buffer, 0, buffer.length);
    if (end == 0) {
      throw new FormatException(
          String.format(
              Locale.ROOT, "it is truncated: the pickle is unfinished at byte %,d", bufferOffset));
    }
  }
}
