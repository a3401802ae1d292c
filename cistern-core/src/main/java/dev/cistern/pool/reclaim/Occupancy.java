package dev.cistern.pool.reclaim;

import dev.cistern.pool.limit.Constraint;
import dev.cistern.pool.limit.Deadline;
import dev.cistern.pool.limit.LimitNode;
import dev.cistern.pool.limit.Quota;
import java.util.List;

/// What is in use under a constraint, by requested sizes, which is less than is held for it.
final class Occupancy {
  /// The part of a pool that is within a quota.
  record Share(Participant pool, Quota quota) {
    boolean includes(Requester other) {
      return other.quota().isWithin(quota);
    }
  }

  private Occupancy() {}

  /// Returns where closing a buffer could overturn a refusal, in lower pools too.
  static List<Share> sharesUnder(Refusal refusal) {
    return refusal.curable().stream()
        .flatMap(level -> sharesUnder(level.shortage.in(), level.requester).stream())
        .distinct()
        .toList();
  }

  static long liveBytes(List<Share> shares) {
    return shares.stream().mapToLong(share -> share.pool.live(share.quota).bytes()).sum();
  }

  /// Returns what would be left under a constraint if every spill store gave up all that it can.
  static long immovableBytes(Constraint under, Requester asker, Deadline deadline) {
    long bytes = 0;
    for (Share share : sharesUnder(under, asker)) {
      bytes += share.pool.immovableBytes(share.quota, deadline);
    }
    if (under instanceof LimitNode limit) {
      bytes += limit.reservedBytes();
      for (Participant pool : poolsUnder(limit)) {
        bytes += canHelp(pool, asker) ? 0 : pool.upstream.heldBytes();
      }
    }
    return bytes;
  }

  static List<Participant> poolsUnder(LimitNode limit) {
    return limit.members().stream().map(Participant.class::cast).toList();
  }

  private static List<Share> sharesUnder(Constraint under, Requester asker) {
    if (under instanceof LimitNode limit) {
      return poolsUnder(limit).stream()
          .filter(pool -> canHelp(pool, asker))
          .map(pool -> new Share(pool, pool.root))
          .toList();
    }
    Participant pool = asker.pool();
    return pool == null
        ? List.of()
        : List.of(new Share(pool, under instanceof Quota quota ? quota : pool.root));
  }

  /// A preallocated pool gives its budget nothing back.
  private static boolean canHelp(Participant pool, Requester asker) {
    return pool.equals(asker.pool()) || !pool.upstream.isPreallocated();
  }
}
