/// Reads a trace and runs it through a pool: `cistern replay` and `cistern compare`.
///
/// Of the command line it may use only `device` and `output`.
@NullMarked
package dev.cistern.cli.replay;

import org.jspecify.annotations.NullMarked;
