/// Fixtures for the race tests: the pool that a sample runs on, and the names of its outcomes.
///
/// It may use no other package of this module.
@NullMarked
package dev.cistern.races.rig;

import org.jspecify.annotations.NullMarked;
