package dev.cistern.pool.limit;

import dev.cistern.MemoryExhaustedException.Reason;

/// A ground for refusal that keeps no count of its own, with its words: a limit that a strategy was
/// given, an earlier request's turn, or a refusal that a test ordered.
///
/// @param limitBytes `Long.MAX_VALUE` if the limit is not one of bytes
public record Rule(String name, long limitBytes, String violation, String remedy, Reason reason)
    implements Constraint {
  public Rule(String name, long limitBytes, String violation, String remedy) {
    this(name, limitBytes, violation, remedy, Reason.STRATEGY);
  }
}
