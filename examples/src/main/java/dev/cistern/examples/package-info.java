/// One short program for the core and for each adapter. `examples/run` starts them.
///
/// They may use only public APIs, as a user's program would.
@NullMarked
package dev.cistern.examples;

import org.jspecify.annotations.NullMarked;
