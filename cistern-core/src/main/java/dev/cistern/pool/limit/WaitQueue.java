package dev.cistern.pool.limit;

import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Objects;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/// The threads that wait for room under one tree of limits.
///
/// Each stands in the queue of the constraint that it waits for. It may try only when no earlier
/// waiter stands in the queue of any constraint that it is subject to. So a large request is not
/// overtaken by later small ones, and one child's full quota holds up nobody outside that child.
public final class WaitQueue {
  /// Why it is not a waiter's turn.
  ///
  /// @param need what the earlier waiter is short of
  /// @param callsReclaimers whether that one does, and so may stall in one and be passed
  public record Blocker(Waiter.Need need, boolean callsReclaimers) {}

  public final Clock clock;

  private final Map<QueuedConstraint, NavigableSet<Waiter>> queues = new LinkedHashMap<>();
  private long lastArrival;

  WaitQueue(Clock clock) {
    this.clock = clock;
  }

  /// Gives the calling thread its place in the order. It is in no queue yet.
  public synchronized Waiter arrive(List<QueuedConstraint> subjectTo) {
    return new Waiter(++lastArrival, subjectTo, clock);
  }

  /// Returns null if it is the waiter's turn. Otherwise puts it behind one who came earlier.
  public synchronized @Nullable Blocker yieldToEarlier(Waiter waiter) {
    for (QueuedConstraint constraint : waiter.subjectTo) {
      Waiter first = constraint.firstWaiter;
      if (first != null
          && first.arrival < waiter.arrival
          && !first.isCurrentThread()
          && !first.isStalled()) {
        Waiter.Need need = Objects.requireNonNull(first.need);
        join(waiter, constraint, need);
        return new Blocker(need, first.hasReclaimed);
      }
    }
    return null;
  }

  /// Puts the waiter in a constraint's queue. Returns whether it was not there already, in which
  /// case it must try once more before it sleeps: a close just before this woke nobody.
  public synchronized boolean join(Waiter waiter, QueuedConstraint constraint, Waiter.Need need) {
    waiter.need = need;
    if (constraint.equals(waiter.queue)) {
      return false;
    }
    leave(waiter);
    NavigableSet<Waiter> queue =
        queues.computeIfAbsent(
            constraint, _ -> new TreeSet<>(Comparator.comparingLong(one -> one.arrival)));
    queue.add(waiter);
    waiter.queue = constraint;
    setFirst(constraint, queue.first());
    return true;
  }

  public synchronized void leave(Waiter waiter) {
    QueuedConstraint constraint = waiter.queue;
    if (constraint != null) {
      NavigableSet<Waiter> queue = Objects.requireNonNull(queues.get(constraint));
      queue.remove(waiter);
      waiter.queue = null;
      if (queue.isEmpty()) {
        queues.remove(constraint);
      }
      setFirst(constraint, queue.isEmpty() ? null : queue.first());
      constraint.wakeFirstWaiter();
    }
  }

  /// For the path of a pool that has just joined the tree.
  synchronized void refresh(LimitPath path) {
    path.refresh();
  }

  /// Says whether a waiter's thread is inside a user's reclaimer. That may wait for a later waiter,
  /// so from the first call on, the later ones look now and then whether they may pass.
  public void setReclaiming(Waiter waiter, boolean isReclaiming) {
    waiter.setReclaiming(isReclaiming);
    if (!waiter.hasReclaimed) {
      waiter.hasReclaimed = true;
      synchronized (this) {
        queues.values().forEach(queue -> queue.tailSet(waiter, false).forEach(Waiter::wake));
      }
    }
  }

  /// Wakes the first of every queue, because a limit has changed.
  synchronized void wakeFirstWaiters() {
    queues.keySet().forEach(QueuedConstraint::wakeFirstWaiter);
  }

  private static void setFirst(QueuedConstraint constraint, @Nullable Waiter first) {
    boolean beginsOrEnds = (first == null) != (constraint.firstWaiter == null);
    constraint.firstWaiter = first;
    if (beginsOrEnds) {
      constraint.queueBeganOrEnded();
    }
  }
}
