import org.jspecify.annotations.NullMarked;

/// Fixes every buffer's offset ahead of time, when lifetimes are known.
///
/// Start at [dev.cistern.plan.Planner].
@NullMarked
module dev.cistern.plan {
  requires static org.jspecify;
  requires transitive dev.cistern;

  exports dev.cistern.plan;
}
