package dev.cistern.tensor;

import dev.cistern.MemoryBuffer;
import java.lang.foreign.MemorySegment;

/// Copies between `float` arrays and buffers of 16-bit floats, rounding to the nearest, ties to
/// even.
final class HalfFloats {
  /// Elements are converted this many at a time, so that a copy needs little Java heap.
  private static final int CHUNK_ELEMENTS = 1 << 16;

  private HalfFloats() {}

  static void write(float[] source, DataType type, MemoryBuffer target) {
    short[] chunk = new short[Math.min(source.length, CHUNK_ELEMENTS)];
    for (int from = 0, count; from < source.length; from += count) {
      count = Math.min(chunk.length, source.length - from);
      for (int index = 0; index < count; index++) {
        float value = source[from + index];
        chunk[index] = type == DataType.FLOAT16 ? Float.floatToFloat16(value) : toBfloat16(value);
      }
      try (MemoryBuffer part = partOf(target, from, count)) {
        part.copyFrom(MemorySegment.ofArray(chunk).asSlice(0, part.byteSize()));
      }
    }
  }

  static void read(MemoryBuffer source, DataType type, float[] target) {
    short[] chunk = new short[Math.min(target.length, CHUNK_ELEMENTS)];
    for (int from = 0, count; from < target.length; from += count) {
      count = Math.min(chunk.length, target.length - from);
      try (MemoryBuffer part = partOf(source, from, count)) {
        part.copyTo(MemorySegment.ofArray(chunk));
      }
      for (int index = 0; index < count; index++) {
        short bits = chunk[index];
        target[from + index] =
            type == DataType.FLOAT16
                ? Float.float16ToFloat(bits)
                : Float.intBitsToFloat(bits << 16);
      }
    }
  }

  /// `floatToIntBits` turns every NaN into the canonical one, which is still a NaN after rounding.
  private static short toBfloat16(float value) {
    int bits = Float.floatToIntBits(value);
    return (short) ((bits + 0x7FFF + ((bits >>> 16) & 1)) >>> 16);
  }

  private static MemoryBuffer partOf(MemoryBuffer buffer, long from, long count) {
    return buffer.slice(from * Short.BYTES, count * Short.BYTES);
  }
}
