/// Flight recorder events, made from plain numbers.
///
/// Not exported. The lowest of the pool's packages: it may use the api and `internal`.
@NullMarked
package dev.cistern.pool.jfr;

import org.jspecify.annotations.NullMarked;
