/// The JMH benchmarks of the spill store. Each holds its own baseline, which does the same work.
///
/// Of the benchmarks it may use only `contenders`.
@NullMarked
package dev.cistern.benchmarks.spill;

import org.jspecify.annotations.NullMarked;
