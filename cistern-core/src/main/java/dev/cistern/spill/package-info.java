/// Data that moves down to slower memory, or to disk, when its room is needed, and comes back when
/// it is leased. Start at [dev.cistern.spill.SpillStore].
///
/// May use the api, the pool and its own hidden package `disk`. Nothing else in the core uses it.
@NullMarked
package dev.cistern.spill;

import org.jspecify.annotations.NullMarked;
