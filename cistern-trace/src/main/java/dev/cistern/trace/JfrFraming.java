package dev.cistern.trace;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.Locale;

/// Checks that the sizes and links in a JFR file cannot form a loop, and counts the events for a
/// progress bar.
///
/// The JDK's parser follows sizes and links unchecked. It loops for ever on one that points the
/// wrong way, and waits for a chunk that was never finished.
final class JfrFraming {
  static final String MAGIC = "FLR\0";

  private static final ValueLayout.OfLong LONG =
      JAVA_LONG_UNALIGNED.withOrder(ByteOrder.BIG_ENDIAN);

  // The fields of a chunk's header.
  private static final int SIZE_OFFSET = 8;
  private static final int CHECKPOINT_OFFSET = 16;
  private static final int STATE_OFFSET = 64;
  private static final int HEADER_BYTES = 68;

  /// A checkpoint's size, type, time and duration come before its link to the previous checkpoint.
  private static final int FIELDS_BEFORE_LINK = 4;

  private final MemorySegment file;
  private long position;

  private JfrFraming(MemorySegment file) {
    this.file = file;
  }

  /// Returns the number of events, of any kind.
  static long check(Path path) throws IOException {
    try (FileChannel channel = FileChannel.open(path);
        Arena arena = Arena.ofConfined()) {
      return new JfrFraming(channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size(), arena))
          .checkChunks();
    }
  }

  private long checkChunks() throws FormatException {
    long eventCount = 0;
    for (long start = 0; start < file.byteSize(); ) {
      long bytesLeft = file.byteSize() - start;
      if (bytesLeft < HEADER_BYTES || file.get(LONG, start + SIZE_OFFSET) > bytesLeft) {
        throw new FormatException("it is truncated: its last chunk is incomplete");
      }
      if (file.get(JAVA_BYTE, start + STATE_OFFSET) != 0) {
        throw new FormatException(
            "its JVM has not finished writing it; stop the recording, or take a copy with"
                + " jcmd PID JFR.dump");
      }
      long end = start + file.get(LONG, start + SIZE_OFFSET);
      position = start;
      require(end > start + HEADER_BYTES);
      checkCheckpoints(start, end);
      eventCount += countEvents(start + HEADER_BYTES, end);
      start = end;
    }
    return eventCount;
  }

  private void checkCheckpoints(long start, long end) throws FormatException {
    long checkpoint = start + file.get(LONG, start + CHECKPOINT_OFFSET);
    long link;
    do {
      require(checkpoint >= start + HEADER_BYTES && checkpoint < end);
      position = checkpoint;
      for (int field = 0; field < FIELDS_BEFORE_LINK; field++) {
        readNumber();
      }
      link = readNumber();
      require(link <= 0);
      checkpoint += link;
    } while (link != 0);
  }

  private long countEvents(long first, long end) throws FormatException {
    long count = 0;
    for (long event = first; event < end; count++) {
      position = event;
      long byteSize = readNumber();
      require(byteSize > 0 && byteSize <= end - event);
      event += byteSize;
    }
    return count;
  }

  /// Reads a varint: 7 bits to a byte, lowest first, and all 8 bits in the ninth byte.
  private long readNumber() throws FormatException {
    long number = 0;
    for (int shift = 0; ; shift += 7) {
      require(position < file.byteSize());
      byte bits = file.get(JAVA_BYTE, position++);
      if (bits >= 0 || shift == 56) {
        return number | Byte.toUnsignedLong(bits) << shift;
      }
      number |= (bits & 0x7FL) << shift;
    }
  }

  private void require(boolean isValid) throws FormatException {
    if (!isValid) {
      throw new FormatException(
          String.format(Locale.ROOT, "the recording is damaged at byte %,d", position));
    }
  }
}
