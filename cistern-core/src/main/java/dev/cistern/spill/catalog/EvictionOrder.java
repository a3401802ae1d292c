package dev.cistern.spill.catalog;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/// A tier's idle replicas, in the order that they would be evicted. Guarded by the [Catalog].
///
/// The order is kept lazily. A lease only marks its replica as stale, in O(1), and the next
/// eviction ranks the stale ones, in O(log n) each. So data that fits never pays for a policy, and
/// no eviction looks at a replica that has not been used since the one before.
final class EvictionOrder {
  /// A replica's position in the order. Keys are unique, since no two entries have the same last
  /// use.
  record Key(long rank, long lastUse) implements Comparable<Key> {
    @Override
    public int compareTo(Key other) {
      return rank != other.rank
          ? Long.compare(rank, other.rank)
          : Long.compare(lastUse, other.lastUse);
    }
  }

  static final Key UNRANKED = new Key(0, -1);

  /// May contain replicas that are no longer idle. A search removes those that it meets, and each
  /// is ranked again once it is idle again.
  private final NavigableMap<Key, Replica> order = new TreeMap<>();

  private final Set<Replica> stale = new LinkedHashSet<>();

  /// The replicas in the order that needed no write when they were ranked.
  private final Set<Replica> clean = new LinkedHashSet<>();

  void markStale(Replica replica) {
    replica.version++;
    if (!replica.isStale) {
      stale.add(replica);
      replica.isStale = true;
    }
  }

  void remove(Replica replica) {
    markFresh(replica);
    unrank(replica);
  }

  List<RankRequest> rankRequests() {
    List<RankRequest> requests = new ArrayList<>();
    for (Iterator<Replica> replicas = stale.iterator(); replicas.hasNext(); ) {
      Replica replica = replicas.next();
      if (replica.status == Replica.Status.IDLE) {
        requests.add(RankRequest.of(replica));
      } else {
        replicas.remove();
        replica.isStale = false;
      }
    }
    return requests;
  }

  /// Puts a replica in the order. One that was used while it was being ranked stays stale, but gets
  /// this rank for now. Otherwise a busy replica might never get a rank.
  void setRank(RankRequest request, long rank) {
    Replica replica = request.replica();
    if (replica.status == Replica.Status.IDLE && replica.isStale) {
      unrank(replica);
      replica.orderKey = new Key(rank, replica.entry.lastUse);
      order.put(replica.orderKey, replica);
      if (!request.isDirty()) {
        clean.add(replica);
      }
      if (replica.version == request.version()) {
        markFresh(replica);
      }
    }
  }

  /// Tells whether some idle replica is not in the order yet.
  boolean isIncomplete() {
    return !stale.isEmpty()
        && stale.stream()
            .anyMatch(r -> r.status == Replica.Status.IDLE && r.orderKey.equals(UNRANKED));
  }

  /// Offers the idle replicas to `accepts`, upward from `startingRank` and then downward, and
  /// returns the first that is accepted.
  @Nullable Replica search(long startingRank, Predicate<Replica> accepts) {
    Replica found = searchIn(order.tailMap(firstOf(startingRank), true), accepts);
    for (Key above = firstOf(startingRank); found == null; ) {
      Key below = order.lowerKey(above);
      if (below == null) {
        break;
      }
      found = searchIn(order.subMap(firstOf(below.rank()), true, above, false), accepts);
      above = firstOf(below.rank());
    }
    return found;
  }

  /// Searches only the replicas that need no write, in the order in which they were ranked.
  @Nullable Replica searchClean(Predicate<Replica> accepts) {
    return clean.stream().filter(Replica::isEvictable).filter(accepts).findFirst().orElse(null);
  }

  private @Nullable Replica searchIn(NavigableMap<Key, Replica> part, Predicate<Replica> accepts) {
    for (Iterator<Replica> replicas = part.values().iterator(); replicas.hasNext(); ) {
      Replica replica = replicas.next();
      if (replica.status != Replica.Status.IDLE) {
        replicas.remove();
        clean.remove(replica);
        replica.orderKey = UNRANKED;
      } else if (accepts.test(replica)) {
        return replica;
      }
    }
    return null;
  }

  private static Key firstOf(long rank) {
    return new Key(rank, Long.MIN_VALUE);
  }

  private void markFresh(Replica replica) {
    if (replica.isStale) {
      stale.remove(replica);
      replica.isStale = false;
    }
  }

  private void unrank(Replica replica) {
    if (!replica.orderKey.equals(UNRANKED)) {
      order.remove(replica.orderKey);
      clean.remove(replica);
      replica.orderKey = UNRANKED;
    }
  }
}
