package dev.cistern.pool.limit;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.TreeSet;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/// The threads that wait for room under one tree of limits.
///
/// Each stands in the queue of the constraint that it waits for. It may try only when no earlier
/// waiter stands in the queue of any constraint that it is subject to. So a large request is not
/// overtaken by later small ones, and one child's full quota holds up nobody outside that child.
public final class WaitQueue {
  public static final class Waiter {
    private final Thread thread = Thread.currentThread();
    private final long ticket;
    private final List<Constraint> subjectTo;
    private final BargingGuard latecomers;
    private @Nullable Constraint queue;

    /// What had no room. A strategy's rule has no queue of its own.
    private @Nullable Constraint cause;

    private Waiter(long ticket, List<Constraint> subjectTo, BargingGuard latecomers) {
      this.ticket = ticket;
      this.latecomers = latecomers;
      this.subjectTo = subjectTo;
    }
  }

  /// Any close may make room for these.
  private final Map<Constraint, NavigableSet<Waiter>> forMemory = new HashMap<>();

  /// There may be very many of these, so each quota wakes its own first waiter.
  private final Map<Constraint, NavigableSet<Waiter>> forQuotas = new HashMap<>();

  private long lastTicket;
  private volatile boolean anyForMemory;

  /// Gives the calling thread its place in the order. It is in no queue yet.
  public synchronized Waiter arrive(List<Constraint> subjectTo, BargingGuard latecomers) {
    return new Waiter(++lastTicket, subjectTo, latecomers);
  }

  public boolean isAnyWaitingForMemory() {
    return anyForMemory;
  }

  /// Returns the count of each first waiter whom a request that does not queue would pass. A
  /// waiter's own thread may allocate on its behalf, to move a victim, and so passes nobody.
  public synchronized List<BargingGuard> passedUnder(List<Constraint> constraints) {
    List<BargingGuard> passed = new ArrayList<>();
    for (Constraint constraint : constraints) {
      NavigableSet<Waiter> queue = queuesLike(constraint).get(constraint);
      if (queue != null && !queue.first().thread.equals(Thread.currentThread())) {
        passed.add(queue.first().latecomers);
      }
    }
    return passed;
  }

  /// Returns null if it is the waiter's turn. Otherwise puts it behind one who came earlier, and
  /// returns what that one waits for.
  public synchronized @Nullable Constraint yieldToEarlier(Waiter waiter) {
    for (Constraint constraint : waiter.subjectTo) {
      NavigableSet<Waiter> queue = queuesLike(constraint).get(constraint);
      if (queue != null && queue.first().ticket < waiter.ticket) {
        Constraint cause = queue.first().cause;
        waitFor(waiter, constraint, cause == null ? constraint : cause);
        return waiter.cause;
      }
    }
    return null;
  }

  /// Puts the waiter in a constraint's queue. Returns whether it was not there already, in which
  /// case it must try once more before it sleeps: a close just before this woke nobody.
  public synchronized boolean waitFor(Waiter waiter, Constraint constraint, Constraint cause) {
    waiter.cause = cause;
    if (constraint.equals(waiter.queue)) {
      return false;
    }
    leave(waiter);
    NavigableSet<Waiter> queue =
        queuesLike(constraint)
            .computeIfAbsent(
                constraint, _ -> new TreeSet<>(Comparator.comparingLong(w -> w.ticket)));
    queue.add(waiter);
    waiter.queue = constraint;
    publish(constraint, queue);
    return true;
  }

  public synchronized void leave(Waiter waiter) {
    Constraint constraint = waiter.queue;
    NavigableSet<Waiter> queue = constraint == null ? null : queuesLike(constraint).get(constraint);
    if (constraint != null && queue != null) {
      queue.remove(waiter);
      waiter.queue = null;
      if (queue.isEmpty()) {
        queuesLike(constraint).remove(constraint);
      }
      publish(constraint, queue);
      if (!queue.isEmpty()) {
        LockSupport.unpark(queue.first().thread);
      }
    }
  }

  /// Wakes the first of each queue for memory, because there may be some now.
  public void wake() {
    if (anyForMemory) {
      wakeFirsts();
    }
  }

  private synchronized void wakeFirsts() {
    for (NavigableSet<Waiter> queue : forMemory.values()) {
      if (!queue.first().thread.equals(Thread.currentThread())) {
        LockSupport.unpark(queue.first().thread);
      }
    }
  }

  private void publish(Constraint constraint, NavigableSet<Waiter> queue) {
    if (constraint instanceof Quota quota) {
      quota.firstWaiter = queue.isEmpty() ? null : queue.first().thread;
    } else {
      anyForMemory = !forMemory.isEmpty();
    }
  }

  private Map<Constraint, NavigableSet<Waiter>> queuesLike(Constraint constraint) {
    return constraint instanceof Quota ? forQuotas : forMemory;
  }
}
