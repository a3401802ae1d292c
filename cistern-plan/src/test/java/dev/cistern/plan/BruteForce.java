package dev.cistern.plan;

import java.util.List;

/// Tries every offset of every buffer, on a map with one bit for each byte of each step.
final class BruteForce {
  static final int STEPS = 12;

  private BruteForce() {}

  /// Returns the lowest peak, which must be below 64.
  static int lowestPeak(List<BufferLifetime> buffers) {
    int capacity = 0;
    while (!fits(buffers, capacity)) {
      capacity++;
    }
    return capacity;
  }

  static boolean fits(List<BufferLifetime> buffers, int capacity) {
    long[][] shapes = buffers.stream().map(BruteForce::shape).toArray(long[][]::new);
    for (int step = 0; step < STEPS; step++) {
      int held = 0;
      for (long[] shape : shapes) {
        held += Long.bitCount(shape[step]);
      }
      if (held > capacity) {
        return false;
      }
    }
    return fits(buffers, shapes, 0, new long[STEPS], capacity);
  }

  /// Tells whether no byte is held twice at these offsets.
  static boolean areApart(List<BufferLifetime> buffers, long[] offsets) {
    long[] taken = new long[STEPS];
    for (int i = 0; i < offsets.length; i++) {
      long[] shape = shape(buffers.get(i));
      if (collides(taken, shape, offsets[i])) {
        return false;
      }
      flip(taken, shape, offsets[i]);
    }
    return true;
  }

  private static boolean fits(
      List<BufferLifetime> buffers, long[][] shapes, int index, long[] taken, int capacity) {
    if (index == shapes.length) {
      return true;
    }
    BufferLifetime buffer = buffers.get(index);
    for (long at = 0; at + buffer.byteSize() <= capacity; at += buffer.byteAlignment()) {
      if (at == buffer.fixedOffset().orElse(at) && !collides(taken, shapes[index], at)) {
        flip(taken, shapes[index], at);
        if (fits(buffers, shapes, index + 1, taken, capacity)) {
          return true;
        }
        flip(taken, shapes[index], at);
      }
    }
    return false;
  }

  private static long[] shape(BufferLifetime buffer) {
    long[] shape = new long[STEPS];
    for (int step = (int) buffer.lower(); step < buffer.upper(); step++) {
      shape[step] = (1L << buffer.byteSize()) - 1;
      for (BufferLifetime.Gap gap : buffer.gaps()) {
        if (gap.lower() <= step && step < gap.upper()) {
          shape[step] = (1L << gap.toByte()) - (1L << gap.fromByte());
        }
      }
    }
    return shape;
  }

  private static boolean collides(long[] taken, long[] shape, long offset) {
    for (int step = 0; step < STEPS; step++) {
      if ((taken[step] & (shape[step] << offset)) != 0) {
        return true;
      }
    }
    return false;
  }

  private static void flip(long[] taken, long[] shape, long offset) {
    for (int step = 0; step < STEPS; step++) {
      taken[step] ^= shape[step] << offset;
    }
  }
}
