/// Cistern and its peers behind one interface, each set up for its best case.
///
/// It may use no other package of the benchmarks.
@NullMarked
package dev.cistern.benchmarks.contenders;

import org.jspecify.annotations.NullMarked;
