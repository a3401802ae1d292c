package dev.cistern.races.rig;

import java.util.concurrent.ThreadLocalRandom;

/// Holds an actor back for a random moment.
///
/// Two actors that start together reach their critical steps at much the same distance every time.
/// If one has further to go, they never meet there. A random pause before each actor varies that
/// distance, so that some samples collide. The pause touches no shared memory, so it adds no
/// ordering.
public final class Stagger {
  /// Pauses are below 2 to the power of a random number below this: most are a few instructions,
  /// and the longest are about a microsecond.
  private static final int SCALES = 11;

  private Stagger() {}

  public static void pause() {
    ThreadLocalRandom random = ThreadLocalRandom.current();
    // Each draw writes the thread's seed, so the compiler cannot drop the loop.
    for (int draws = random.nextInt(1 << random.nextInt(SCALES)); draws > 0; draws--) {
      random.nextInt();
    }
  }
}
