/// Races between the users of one stripe of a pool's cache.
///
/// Of this module it may use only `rig`.
@NullMarked
package dev.cistern.races.caches;

import org.jspecify.annotations.NullMarked;
