package dev.cistern.cli.device;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;

/// Writes check values into a buffer, so that corruption can be detected: in its first word, in its
/// last word, and every 4 KiB.
///
/// The inner stamps lie where the *address* is a multiple of 4 KiB. So every page is touched, and
/// two buffers that overlap across a page boundary stamp the same bytes, wherever each begins.
public final class Stamps {
  public static final long INTACT = -1;

  static final long STRIDE_BYTES = 4096;

  private Stamps() {}

  /// Stamps `bytes` with values that depend on `serial` and on the offset.
  static void write(MemorySegment bytes, long serial) {
    for (long offset = 0; offset < bytes.byteSize(); offset = next(bytes, offset)) {
      long stamp = stamp(serial, offset);
      if (bytes.byteSize() - offset >= Long.BYTES) {
        bytes.set(JAVA_LONG_UNALIGNED, offset, stamp);
      } else {
        for (long at = offset; at < bytes.byteSize(); at++, stamp >>>= Byte.SIZE) {
          bytes.set(JAVA_BYTE, at, (byte) stamp);
        }
      }
    }
  }

  /// Returns the offset of the first stamp that is not as it was written, or [#INTACT].
  static long firstCorrupted(MemorySegment bytes, long serial) {
    for (long offset = 0; offset < bytes.byteSize(); offset = next(bytes, offset)) {
      if (!holds(bytes, offset, stamp(serial, offset))) {
        return offset;
      }
    }
    return INTACT;
  }

  private static boolean holds(MemorySegment bytes, long offset, long stamp) {
    if (bytes.byteSize() - offset >= Long.BYTES) {
      return bytes.get(JAVA_LONG_UNALIGNED, offset) == stamp;
    }
    for (long at = offset; at < bytes.byteSize(); at++, stamp >>>= Byte.SIZE) {
      if (bytes.get(JAVA_BYTE, at) != (byte) stamp) {
        return false;
      }
    }
    return true;
  }

  /// Stamps start at whole words of the buffer, so that no two of them overlap.
  private static long next(MemorySegment bytes, long offset) {
    long lastWord = (bytes.byteSize() - 1) & -Long.BYTES;
    long intoPage = (bytes.address() + offset) & (STRIDE_BYTES - Long.BYTES);
    return offset == lastWord
        ? bytes.byteSize()
        : Math.min(offset + STRIDE_BYTES - intoPage, lastWord);
  }

  /// Mixes both numbers into every byte of the stamp, since a 1-byte buffer keeps only one byte of
  /// it.
  private static long stamp(long serial, long offset) {
    long mixed = ((serial + 1) * 0x9E3779B97F4A7C15L + offset) * 0xBF58476D1CE4E5B9L;
    return mixed ^ (mixed >>> 32);
  }
}
