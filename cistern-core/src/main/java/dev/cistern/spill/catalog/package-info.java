/// A store's bookkeeping: which data is where, who is using it, what to evict next, and which
/// writes get room on the disk. Start at [dev.cistern.spill.catalog.Catalog], which has the only
/// lock.
///
/// Not exported. May use the api, the pool and `spill.disk`. Knows nothing of stores, spillables or
/// policies. It allocates no buffer, closes none, and does no I/O.
@NullMarked
package dev.cistern.spill.catalog;

import org.jspecify.annotations.NullMarked;
