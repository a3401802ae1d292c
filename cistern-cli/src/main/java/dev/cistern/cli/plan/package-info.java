/// `cistern plan`: fixed offsets for the buffers of a trace.
///
/// Of the command line it may use only `replay`, to read the trace, and `output`.
@NullMarked
package dev.cistern.cli.plan;

import org.jspecify.annotations.NullMarked;
