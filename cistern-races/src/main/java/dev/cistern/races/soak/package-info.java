/// What `./soak` runs: every feature of the core at once, through its public API, for a long time.
///
/// It may use no other package of this module.
@NullMarked
package dev.cistern.races.soak;

import org.jspecify.annotations.NullMarked;
