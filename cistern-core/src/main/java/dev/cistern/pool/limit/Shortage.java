package dev.cistern.pool.limit;

import dev.cistern.MemoryExhaustedException.Reason;

/// "No room", as a value. Methods that can meet one return it, and null when they succeed.
///
/// @param missingBytes how much more room would have been enough
/// @param isHopeless whether the request would not fit even if nothing else were held
public record Shortage(Constraint in, long missingBytes, boolean isHopeless) {
  public Shortage(Constraint in, long missingBytes) {
    this(in, missingBytes, false);
  }

  /// Tells whether no memory that is freed for this request could change the answer.
  public boolean isFinal() {
    return isHopeless || (in instanceof Rule rule && rule.reason() != Reason.STRATEGY);
  }
}
