/// Runs the race tests, on the core as it is or with a race planted in it, and checks the results.
///
/// It may use the packages that hold the race tests. No other package uses it.
@NullMarked
package dev.cistern.races.runner;

import org.jspecify.annotations.NullMarked;
