/// Counts bytes against limits and quotas, and queues the threads that wait for room. A
/// [dev.cistern.pool.limit.LimitNode] counts what is held from a backend, a
/// [dev.cistern.pool.limit.Quota] counts what is live, and "no room" is a
/// [dev.cistern.pool.limit.Shortage].
///
/// Not exported. May use the api and the spi. Knows no buffer, block or pool.
@NullMarked
package dev.cistern.pool.limit;

import org.jspecify.annotations.NullMarked;
