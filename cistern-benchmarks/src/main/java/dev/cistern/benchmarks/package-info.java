/// What `./bench` runs, and how it reports: the rows, the ratios and their targets.
///
/// It may use every package below it. None of those may use it.
@NullMarked
package dev.cistern.benchmarks;

import org.jspecify.annotations.NullMarked;
