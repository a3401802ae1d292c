package dev.cistern.pool.reclaim;

/// How far down the [Placer] a request may go.
public enum Effort {
  /// Only what this pool can do by itself.
  OWN_POOL,
  /// Also ask the other pools under the budget.
  OTHER_POOLS,
  /// Also wait for fences.
  FENCES
}
