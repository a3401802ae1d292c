/// A buffer's life after it is placed: references, leases, copies, and a close in a queue's order.
/// Start at [dev.cistern.pool.buffer.PooledBuffer].
///
/// Not exported. May use `backing`, `limit` and `jfr`. Knows a strategy only as an
/// [dev.cistern.pool.buffer.Origin].
@NullMarked
package dev.cistern.pool.buffer;

import org.jspecify.annotations.NullMarked;
