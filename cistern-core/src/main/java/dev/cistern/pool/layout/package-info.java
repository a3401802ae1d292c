/// The strategies and their caches. Each is a [dev.cistern.pool.layout.Layout], which places a
/// buffer or returns a shortage, and never waits for room.
///
/// Not exported. May use `buffer` and the packages below it, and the placement algorithms.
@NullMarked
package dev.cistern.pool.layout;

import org.jspecify.annotations.NullMarked;
