import org.jspecify.annotations.NullMarked;

/// Apache Arrow's allocators and record batches on Cistern's memory.
///
/// Start at [dev.cistern.arrow.CisternArrow].
@NullMarked
module dev.cistern.arrow {
  requires static org.jspecify;
  requires transitive dev.cistern;
  requires transitive org.apache.arrow.memory.core;
  requires transitive org.apache.arrow.vector;

  exports dev.cistern.arrow;
}
