package dev.cistern.pool.reclaim;

/// On whose behalf an [BatchAllocation] is made, which decides what it waits for and yields to.
public enum Urgency {
  /// A caller without a deadline. It yields to waiters, and waits for fences.
  NOW,
  /// A caller with a deadline, whose turn in the line it is.
  IN_TURN,
  /// A spill store's own move, made with a buffer in transit. It yields, and waits for no thread.
  BACKGROUND
}
