/// `cistern report`: one HTML page that draws a trace.
///
/// Of the command line it may use only `replay` and `output`.
@NullMarked
package dev.cistern.cli.report;

import org.jspecify.annotations.NullMarked;
