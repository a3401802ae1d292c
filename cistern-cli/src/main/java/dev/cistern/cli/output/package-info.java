/// What every command needs to talk to its user: results, progress bars, failures, output files,
/// and the notation for sizes and times.
///
/// It may use no other package of Cistern.
@NullMarked
package dev.cistern.cli.output;

import org.jspecify.annotations.NullMarked;
