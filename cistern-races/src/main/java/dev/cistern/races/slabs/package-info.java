/// Races in the lock-free protocol of superblocks, on bare offsets.
///
/// Of this module it may use only `rig`.
@NullMarked
package dev.cistern.races.slabs;

import org.jspecify.annotations.NullMarked;
