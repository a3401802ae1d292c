package dev.cistern.placement;

import java.util.stream.IntStream;

/// The sizes that cached requests are rounded up to: steps of 64 B up to 512 B, then four steps to
/// each doubling, up to 1 MiB.
///
/// A size that is a multiple of a power of two is rounded to a multiple of that same power, so
/// rounding keeps its alignment.
public final class SizeClasses {
  /// Above this, rounding would waste more than a cache could save.
  public static final int LARGEST_BYTES = 1 << 20;

  public static final int SMALLEST_BYTES = 64;
  public static final int COUNT = of(LARGEST_BYTES) + 1;

  private static final int[] BYTE_SIZES =
      IntStream.range(0, COUNT)
          .map(c -> c < 4 ? (c + 1) << 6 : ((c & 3) + 5) << (5 + (c >> 2)))
          .toArray();

  private SizeClasses() {}

  /// Returns the class of a size from 1 to [#LARGEST_BYTES], without a branch.
  public static int of(int byteSize) {
    int last = byteSize - 1;
    int shift = 29 - Integer.numberOfLeadingZeros(last | 256);
    return ((shift - 6) << 2) + (last >>> shift);
  }

  /// Returns the largest size in a class.
  public static int byteSize(int sizeClass) {
    return BYTE_SIZES[sizeClass];
  }
}
