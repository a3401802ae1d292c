import org.jspecify.annotations.NullMarked;

/// Meters for Cistern's pools, budgets and spill stores.
///
/// Start at [dev.cistern.micrometer.CisternMetrics].
@NullMarked
// Micrometer's manifest fixes its name.
@SuppressWarnings({"requires-automatic", "requires-transitive-automatic"})
module dev.cistern.micrometer {
  requires static org.jspecify;
  requires transitive dev.cistern;
  requires transitive micrometer.core;

  exports dev.cistern.micrometer;
}
