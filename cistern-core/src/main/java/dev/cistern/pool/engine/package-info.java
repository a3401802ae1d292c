/// The one pool: buffers, caches, quotas, stream order and the failure ladder. Not exported.
///
/// It joins the placement algorithms to any resource, and knows no particular backend.
///
/// Locks are taken in this order: growth, stripe, placement. The locks of ledgers, pending frees
/// and the waiting line are leaves. Only the growth lock is ever held while a resource is called,
/// and neither a close nor a request that held memory can serve takes it.
@NullMarked
package dev.cistern.pool.engine;

import org.jspecify.annotations.NullMarked;
