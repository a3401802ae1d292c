package dev.cistern.spill;

/// Makes a close that is about to run out of stack fail before it changes anything. A
/// `StackOverflowError` can strike at any call, and so leave a collection half updated.
final class StackProbe {
  /// The catalog's own calls go about 15 frames deep. Its frames may be interpreted while the
  /// probe's are compiled, and so several times as large.
  private static final int FRAMES = 96;

  private StackProbe() {}

  /// @throws StackOverflowError if there is too little stack left for the catalog's bookkeeping
  static void requireRoom() {
    long _ = descend(FRAMES, 1, 2, 3);
  }

  /// The arguments are used after the call, so that each frame has to keep them.
  private static long descend(int frames, long a, long b, long c) {
    return frames == 0 ? 0 : (descend(frames - 1, b + 1, c + 1, a + 1) ^ a) * b + c;
  }
}
