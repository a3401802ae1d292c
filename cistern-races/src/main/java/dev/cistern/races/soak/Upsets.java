package dev.cistern.races.soak;

import dev.cistern.Stats;
import dev.cistern.pool.Budget;
import dev.cistern.pool.MemoryPool;
import java.util.SplittableRandom;
import java.util.concurrent.locks.LockSupport;

/// The operations that change or inspect a world under its workers' feet. Each returns whether it
/// was done.
final class Upsets {
  private static final long LARGEST_RESERVATION_BYTES = 4 << 20;

  private Upsets() {}

  static boolean trim(Turn turn) {
    turn.any(turn.world().sites).pool.trim();
    return true;
  }

  static boolean moveLimit(Turn turn) {
    Branch branch = turn.any(turn.world().branches);
    long highestBytes = branch.gauge().highestBytes;
    SplittableRandom random = turn.random();
    branch.moveLimit(random.nextBoolean() ? highestBytes : random.nextLong(highestBytes));
    return true;
  }

  static boolean reserve(Turn turn) {
    Branch branch = turn.any(turn.world().branches);
    long byteSize = turn.random().nextLong(1, LARGEST_RESERVATION_BYTES);
    try (Budget.Reservation _ = branch.budget().reserve("foreign", byteSize)) {
      branch.gauge().take(byteSize);
      LockSupport.parkNanos(turn.deadline().toNanos() / 4);
      branch.gauge().give(byteSize);
    }
    return true;
  }

  static boolean injectRefusal(Turn turn) {
    if (turn.world().isStormy()) {
      turn.any(turn.world().sites).pool.injectRefusal(turn.random().nextInt(1, 10));
    }
    return turn.world().isStormy();
  }

  /// Reads the figures and the dumps, which walk what other threads are changing.
  static boolean inspect(Turn turn) {
    MemoryPool pool = turn.any(turn.world().sites).pool;
    Stats stats = pool.stats();
    turn.judge()
        .require(stats.peakHeldBytes() <= stats.limitBytes(), "A limit was passed: " + pool.dump());
    Vault vault = turn.any(turn.world().vaults);
    turn.judge().require(!vault.store.dump().isBlank(), "A store's dump is empty.");
    vault.checkFileSize();
    return true;
  }
}
