/// Takes pages and blocks from a resource, and cuts ranges from them. Start at
/// [dev.cistern.pool.backing.Upstream], which charges a limit for each.
///
/// Not exported. May use `limit`, `jfr` and the placement algorithms. Knows no buffer.
@NullMarked
package dev.cistern.pool.backing;

import org.jspecify.annotations.NullMarked;
