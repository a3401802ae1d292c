package dev.cistern.pool.reclaim;

import dev.cistern.pool.limit.Constraint;
import dev.cistern.pool.limit.Deadline;
import dev.cistern.pool.limit.LimitNode;
import dev.cistern.pool.limit.Quota;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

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
    Set<Share> shares = new LinkedHashSet<>();
    for (Refusal level : refusal.curable()) {
      shares.addAll(sharesUnder(level.shortage.in(), level.requester));
    }
    return List.copyOf(shares);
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
    List<Participant> pools = new ArrayList<>();
    for (LimitNode.Member member : limit.members()) {
      pools.add((Participant) member);
    }
    return pools;
  }

  private static List<Share> sharesUnder(Constraint under, Requester asker) {
    List<Share> shares = new ArrayList<>();
    Participant own = asker.pool();
    if (under instanceof LimitNode limit) {
      for (Participant pool : poolsUnder(limit)) {
        if (canHelp(pool, asker)) {
          shares.add(new Share(pool, pool.root));
        }
      }
    } else if (own != null) {
      shares.add(new Share(own, under instanceof Quota quota ? quota : own.root));
    }
    return shares;
  }

  /// A preallocated pool gives its budget nothing back.
  private static boolean canHelp(Participant pool, Requester asker) {
    return pool.equals(asker.pool()) || !pool.upstream.isPreallocated();
  }
}
