/// Races at an allocator's limit and at its close.
///
/// Of this module it may use only `rig`.
@NullMarked
package dev.cistern.races.quotas;

import org.jspecify.annotations.NullMarked;
