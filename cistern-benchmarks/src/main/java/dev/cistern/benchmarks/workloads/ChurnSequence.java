package dev.cistern.benchmarks.workloads;

import java.util.SplittableRandom;

/// A seeded sequence of uniform slots and log-uniform sizes, worked out ahead of time.
///
/// A step is one `int`, so that reading the sequence takes little of the cache from the contender.
final class ChurnSequence {
  /// Far more than a branch predictor can learn, and enough to visit 98% of a million slots.
  static final int COUNT = 1 << 22;

  private final int[] steps = new int[COUNT];
  private final int slotBits;
  private final int slotMask;

  ChurnSequence(long seed, int slots, int minBytes, int maxBytes) {
    slotBits = Integer.SIZE - Integer.numberOfLeadingZeros(slots - 1);
    slotMask = (1 << slotBits) - 1;
    if (slotBits > Integer.numberOfLeadingZeros(maxBytes)) {
      throw new IllegalArgumentException(
          "One of " + slots + " slots and a size up to " + maxBytes + " do not fit in an int.");
    }
    SplittableRandom random = new SplittableRandom(seed);
    double logRange = StrictMath.log((double) maxBytes / minBytes);
    for (int index = 0; index < COUNT; index++) {
      int byteSize = (int) (minBytes * StrictMath.exp(random.nextDouble(logRange)));
      steps[index] = (byteSize << slotBits) | random.nextInt(slots);
    }
  }

  /// Returns the step at any index: the sequence repeats.
  int at(int index) {
    return steps[index & (COUNT - 1)];
  }

  int slot(int step) {
    return step & slotMask;
  }

  int byteSize(int step) {
    return step >>> slotBits;
  }
}
