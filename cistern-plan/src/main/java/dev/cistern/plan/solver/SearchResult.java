package dev.cistern.plan.solver;

/// How one attempt at a capacity ended.
@SuppressWarnings("ArrayRecordComponent") // The arrays are handed over once, and never compared.
sealed interface SearchResult {
  record Feasible(long[] offsets) implements SearchResult {}

  /// These buffers cannot fit, even by themselves.
  record Infeasible(int[] witnesses) implements SearchResult {}

  /// The attempt ran out of failures, steps or work before it could decide.
  record Unknown() implements SearchResult {}
}
