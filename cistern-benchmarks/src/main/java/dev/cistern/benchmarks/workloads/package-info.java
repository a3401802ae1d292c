/// The JMH benchmarks. Each is written once, so that every contender does the same work.
///
/// Of the benchmarks it may use only `contenders`.
@NullMarked
package dev.cistern.benchmarks.workloads;

import org.jspecify.annotations.NullMarked;
