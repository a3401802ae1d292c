package dev.cistern.plan;

/// How one attempt at a capacity ended.
@SuppressWarnings("ArrayRecordComponent") // They are handed over once, and never compared.
sealed interface Verdict {
  record Fits(long[] offsets) implements Verdict {}

  /// These buffers cannot fit, even by themselves.
  record Refuted(int[] culprits) implements Verdict {}

  /// The attempt's allowance ran out.
  record Open() implements Verdict {}
}
