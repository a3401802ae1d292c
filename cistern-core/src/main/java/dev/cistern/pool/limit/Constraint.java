package dev.cistern.pool.limit;

/// Something that can run out of room: a limit or budget, a quota, the backend, or a strategy.
public interface Constraint {
  String name();

  long limitBytes();
}
