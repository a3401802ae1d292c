package dev.cistern.pool.reclaim;

import dev.cistern.pool.backing.Upstream;
import dev.cistern.pool.engine.Pool;
import dev.cistern.pool.limit.Constraint;
import dev.cistern.pool.limit.LimitNode;
import dev.cistern.pool.limit.Quota;
import java.util.List;
import java.util.function.ToLongBiFunction;
import org.jspecify.annotations.Nullable;

/// What is in use under a constraint, by requested sizes. So these are lower bounds on what is
/// held. `asker` is the pool whose request met the constraint, if a pool's did.
public final class Occupancy {
  private Occupancy() {}

  static long liveBytes(Constraint under, @Nullable Pool asker) {
    return sum(under, asker, (pool, quota) -> pool.live(quota).bytes());
  }

  /// Returns what would be left if every spill store gave up all that it can.
  public static long immovableBytes(Constraint under, @Nullable Pool asker) {
    return sum(under, asker, (pool, quota) -> pool.reclaimers.immovableBytes(quota));
  }

  /// Returns the pools where closing a buffer could make room under a constraint.
  static List<Pool> poolsUnder(Constraint under, @Nullable Pool asker) {
    if (under instanceof LimitNode limit) {
      // A preallocated pool gives its budget nothing back.
      return limit.pools().stream()
          .filter(pool -> pool.equals(asker) || !pool.upstream.isPreallocated())
          .toList();
    }
    if (asker == null) {
      return List.of();
    }
    return under instanceof Upstream ? asker.withThoseBelow() : List.of(asker);
  }

  /// Returns the part of a pool that is under a constraint.
  static Quota quotaUnder(Constraint under, Pool pool) {
    return under instanceof Quota quota ? quota : pool.root().quota;
  }

  private static long sum(
      Constraint under, @Nullable Pool asker, ToLongBiFunction<Pool, Quota> measure) {
    if (under instanceof LimitNode limit) {
      long bytes = limit.reservedBytes();
      for (Pool pool : limit.pools()) {
        bytes +=
            pool.upstream.isPreallocated() && !pool.equals(asker)
                ? pool.upstream.heldBytes()
                : measure.applyAsLong(pool, pool.root().quota);
      }
      return bytes;
    }
    return asker == null ? 0 : measure.applyAsLong(asker, quotaUnder(under, asker));
  }
}
