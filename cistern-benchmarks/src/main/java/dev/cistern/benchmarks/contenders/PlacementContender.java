package dev.cistern.benchmarks.contenders;

/// A placement algorithm with no memory behind it. In place of writing a byte, it reads each
/// range's offset and keeps it. Not thread-safe.
abstract class PlacementContender extends PointerContender {
  /// The pool's default on the host, and the smallest size in churn.
  static final int ALIGNMENT_BYTES = 64;

  /// About ten times what churn keeps live.
  static final long SPAN_BYTES = 1L << 30;

  /// Stored so that the compiler cannot drop the read.
  long lastOffset;

  static IllegalStateException noRoom(int byteSize) {
    return new IllegalStateException("The span has no room for " + byteSize + " bytes.");
  }
}
