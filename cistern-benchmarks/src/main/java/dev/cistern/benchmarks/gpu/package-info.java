/// Workloads that need a GPU, each with its baseline.
///
/// Of the benchmarks it may use only `contenders` and `spill`.
@NullMarked
package dev.cistern.benchmarks.gpu;

import org.jspecify.annotations.NullMarked;
