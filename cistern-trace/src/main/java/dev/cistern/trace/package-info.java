/// Reads recorded allocations into a [dev.cistern.trace.Trace].
///
/// A file is data from anywhere: nothing that it names is loaded or run, and whatever is wrong with
/// it ends in a [dev.cistern.trace.TraceException]. Of the rest of Cistern, this package may use
/// only the planner's lifetimes.
@NullMarked
package dev.cistern.trace;

import org.jspecify.annotations.NullMarked;
