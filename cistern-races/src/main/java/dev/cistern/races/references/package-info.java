/// Races between the references to one buffer.
///
/// Of this module it may use only `rig`.
@NullMarked
package dev.cistern.races.references;

import org.jspecify.annotations.NullMarked;
