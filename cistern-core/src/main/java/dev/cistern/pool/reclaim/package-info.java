/// All that happens when a request does not fit, and the release of unused memory. Start at
/// [dev.cistern.pool.reclaim.Arbitrator].
///
/// Not exported. May use `layout` and the packages below it. Knows a spill store only as an
/// [dev.cistern.pool.reclaim.Evictor], and a request only as a [dev.cistern.pool.reclaim.Demand].
@NullMarked
package dev.cistern.pool.reclaim;

import org.jspecify.annotations.NullMarked;
