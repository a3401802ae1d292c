/// What a pool tells its user: a refusal's message, sampled stacks, and injected refusals.
///
/// Not exported. May use `reclaim` and the packages below it.
@NullMarked
package dev.cistern.pool.diagnostics;

import org.jspecify.annotations.NullMarked;
