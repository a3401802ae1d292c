package dev.cistern.pool.limit;

/// Something that can run out of room: a limit or budget, a quota, the backend, or a strategy.
public interface Constraint {
  String name();

  long limitBytes();

  /// Returns what counts against the limit, or 0 if no count is kept.
  default long usedBytes() {
    return 0;
  }
}
