/// Ordinary memory as a resource. This is the only package that calls the OS.
///
/// Of Cistern it may use only `spi`, `placement` and `internal`.
@NullMarked
package dev.cistern.host;

import org.jspecify.annotations.NullMarked;
