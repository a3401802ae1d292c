/// Data that moves down to slower memory, or to disk, when its room is needed, and comes back when
/// it is leased. Start at [dev.cistern.spill.SpillStore].
///
/// Beside the API, this package has all that allocates, copies and frees a store's data. It may use
/// the api, the pool, and its own hidden packages `catalog` and `disk`. Nothing else in the core
/// uses it.
@NullMarked
package dev.cistern.spill;

import org.jspecify.annotations.NullMarked;
