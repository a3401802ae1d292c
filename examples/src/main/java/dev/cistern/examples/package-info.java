/// One short program for the core and for each adapter. `examples/run` starts them.
@NullMarked
package dev.cistern.examples;

import org.jspecify.annotations.NullMarked;
