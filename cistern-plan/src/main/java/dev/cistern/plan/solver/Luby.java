package dev.cistern.plan.solver;

/// Luby's restart schedule: 1, 1, 2, 1, 1, 2, 4, ... Attempts of these lengths cost only a
/// logarithmic factor more than attempts of the best fixed length, which is not known.
final class Luby {
  private Luby() {}

  /// Returns the term at `index`, counted from 1.
  static long term(long index) {
    while (Long.bitCount(index + 1) != 1) {
      index -= Long.highestOneBit(index) - 1;
    }
    return (index + 1) / 2;
  }
}
