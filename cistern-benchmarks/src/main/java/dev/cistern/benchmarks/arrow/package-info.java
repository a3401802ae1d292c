/// Arrow's vectors on Cistern, and on Arrow's own backends.
///
/// Of the benchmarks it may use only `contenders` and `spill`.
@NullMarked
package dev.cistern.benchmarks.arrow;

import org.jspecify.annotations.NullMarked;
