/// What a pool costs when memory is short.
///
/// Of the benchmarks it may use only `contenders`.
@NullMarked
package dev.cistern.benchmarks.pressure;

import org.jspecify.annotations.NullMarked;
