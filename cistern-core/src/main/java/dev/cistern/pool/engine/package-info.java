/// Builds one pool from its parts, and implements `Allocator` on them. Start at
/// [dev.cistern.pool.engine.Pool]. A spill store comes in by [dev.cistern.pool.engine.TierAccess].
///
/// Not exported. May use all of the pool's hidden packages, and none of them uses this one. It
/// knows no particular backend.
@NullMarked
package dev.cistern.pool.engine;

import org.jspecify.annotations.NullMarked;
