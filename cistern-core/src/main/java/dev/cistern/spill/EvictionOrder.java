package dev.cistern.spill;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/// A tier's idle copies, in the order that they would be evicted. Guarded by the [Catalog].
///
/// The order is kept lazily. A lease only marks its copy as stale, in O(1), and the next eviction
/// ranks the stale ones, in O(log n) each. So data that fits never pays for a policy, and no
/// eviction looks at a copy that has not been used since the one before.
final class EvictionOrder {
  /// No two entries have the same last use.
  record Place(long rank, long lastUse) implements Comparable<Place> {
    @Override
    public int compareTo(Place other) {
      return rank != other.rank
          ? Long.compare(rank, other.rank)
          : Long.compare(lastUse, other.lastUse);
    }
  }

  /// A stale copy as it was, for the policy to rank while the lock is not held.
  record Question(Replica copy, Usage usage, int changes) {}

  static final Place NOWHERE = new Place(0, -1);

  /// May have copies that are not idle. They leave when they are met, and come back as stale ones.
  private final NavigableMap<Place, Replica> order = new TreeMap<>();

  private final Set<Replica> stale = new LinkedHashSet<>();

  /// Those in the order that needed no write when they were ranked.
  private final Set<Replica> clean = new LinkedHashSet<>();

  void markStale(Replica copy) {
    copy.changes++;
    if (!copy.isStale) {
      stale.add(copy);
      copy.isStale = true;
    }
  }

  void forget(Replica copy) {
    markFresh(copy);
    unplace(copy);
  }

  List<Question> questions() {
    List<Question> questions = new ArrayList<>();
    for (Iterator<Replica> copies = stale.iterator(); copies.hasNext(); ) {
      Replica copy = copies.next();
      if (copy.status == Replica.Status.IDLE) {
        questions.add(new Question(copy, new Usage(copy.entry), copy.changes));
      } else {
        copies.remove();
        copy.isStale = false;
      }
    }
    return questions;
  }

  /// A copy that was used meanwhile gets the rank all the same, or a busy one might never get any.
  void answer(Question question, long rank) {
    Replica copy = question.copy();
    if (copy.status == Replica.Status.IDLE && copy.isStale) {
      unplace(copy);
      copy.place = new Place(rank, copy.entry.lastUse);
      order.put(copy.place, copy);
      if (!question.usage().isDirty()) {
        clean.add(copy);
      }
      if (copy.changes == question.changes()) {
        markFresh(copy);
      }
    }
  }

  /// Tells whether some idle copy is not in the order yet.
  boolean isIncomplete() {
    return !stale.isEmpty()
        && stale.stream().anyMatch(c -> c.status == Replica.Status.IDLE && c.place.equals(NOWHERE));
  }

  /// Offers the idle copies to `taker`, as [EvictionPolicy#startingRank] describes, and returns the
  /// first that it takes.
  @Nullable Replica search(long startingRank, Predicate<Replica> taker) {
    Replica found = searchIn(order.tailMap(firstOf(startingRank), true), taker);
    for (Place above = firstOf(startingRank); found == null; ) {
      Place below = order.lowerKey(above);
      if (below == null) {
        break;
      }
      found = searchIn(order.subMap(firstOf(below.rank()), true, above, false), taker);
      above = firstOf(below.rank());
    }
    return found;
  }

  /// Does the same with those alone that need no write, in the order they were ranked.
  @Nullable Replica searchClean(Predicate<Replica> taker) {
    return clean.stream().filter(Replica::isEvictable).filter(taker).findFirst().orElse(null);
  }

  private @Nullable Replica searchIn(NavigableMap<Place, Replica> part, Predicate<Replica> taker) {
    for (Iterator<Replica> copies = part.values().iterator(); copies.hasNext(); ) {
      Replica copy = copies.next();
      if (copy.status != Replica.Status.IDLE) {
        copies.remove();
        clean.remove(copy);
        copy.place = NOWHERE;
      } else if (taker.test(copy)) {
        return copy;
      }
    }
    return null;
  }

  private static Place firstOf(long rank) {
    return new Place(rank, Long.MIN_VALUE);
  }

  private void markFresh(Replica copy) {
    if (copy.isStale) {
      stale.remove(copy);
      copy.isStale = false;
    }
  }

  private void unplace(Replica copy) {
    if (!copy.place.equals(NOWHERE)) {
      order.remove(copy.place);
      clean.remove(copy);
      copy.place = NOWHERE;
    }
  }
}
