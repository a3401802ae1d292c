/// Arrow's vectors on Cistern, and on Arrow's own backends.
@NullMarked
package dev.cistern.benchmarks.arrow;

import org.jspecify.annotations.NullMarked;
