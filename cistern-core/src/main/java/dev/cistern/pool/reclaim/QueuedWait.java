package dev.cistern.pool.reclaim;

import dev.cistern.internal.Bytes;
import dev.cistern.pool.jfr.Events;
import dev.cistern.pool.jfr.Recorder;
import dev.cistern.pool.limit.BargingGuard;
import dev.cistern.pool.limit.Constraint;
import dev.cistern.pool.limit.Deadline;
import dev.cistern.pool.limit.QueuedConstraint;
import dev.cistern.pool.limit.Quota;
import dev.cistern.pool.limit.Shortage;
import dev.cistern.pool.limit.WaitQueue;
import dev.cistern.pool.limit.Waiter;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/// A timed request's place in the wait queue, from its arrival until it is served or given up.
final class QueuedWait implements AutoCloseable {
  /// A close that can help wakes the first waiter. But a fence that is reached, or a backend or
  /// reclaimer that has room again, tells nobody, so the first waiter also looks this often.
  private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

  private final Waiter waiter;

  private final Arbitration request;
  private final Requester requester;
  private final WaitQueue queue;
  private final List<QueuedConstraint> constraints;

  /// Whether the request has been checked since it last slept.
  private boolean isChecked;

  private @Nullable Refusal last;
  private WaitQueue.@Nullable Blocker blocker;
  private BargingGuard.@Nullable Survey survey;

  /// Begun at the first sleep.
  private Events.@Nullable Wait event;

  QueuedWait(Arbitration request) {
    this.request = request;
    requester = request.requester;
    queue = requester.path().waiters;
    constraints = requester.path().constraintsOf(requester.quota());
    waiter = queue.arrive(constraints);
    requester.quota().waiters.add(waiter);
  }

  /// Returns null if the request may be tried now, and otherwise why not.
  @Nullable Refusal check() throws InterruptedException {
    if (isChecked) {
      return null;
    }
    isChecked = true;
    waiter.rearm();
    Demand demand = request.demand;
    demand.requireOpen();
    requireNotInterrupted();
    Refusal hopeless = demand.hopeless();
    if (hopeless != null) {
      return hopeless;
    }
    blocker = demand.byteSize() == 0 ? null : queue.yieldToEarlier(waiter);
    survey = blocker != null || last == null ? null : surveyAfter(last);
    if (blocker == null) {
      return null;
    }
    Waiter.Need earlier = blocker.need();
    Shortage shortage =
        new Shortage(earlier.cause(), earlier.shortage().missingBytes())
            .plus(demand.byteSize())
            .causedBy(
                earlier.cause().equals(earlier.shortage().in())
                    ? earlier.shortage().below()
                    : null);
    Refusal behind = new Refusal(requester, demand.byteSize(), shortage);
    behind.isBehindEarlier = true;
    behind.earlierBytes = earlier.byteSize();
    return behind;
  }

  /// Sleeps until it is worth trying again. Returns false, at once, if the deadline has passed.
  boolean await(Refusal refusal) {
    long leftNanos = request.deadline.leftNanos();
    if (leftNanos == 0) {
      return false;
    }
    isChecked = false;
    last = refusal;
    if (blocker != null) {
      sleep(
          Math.min(leftNanos, blocker.callsReclaimers() ? Deadline.GRACE_NANOS : Long.MAX_VALUE),
          Long.MAX_VALUE);
    } else if (refusal.requester.equals(requester)) {
      awaitRoom(refusal, leftNanos);
    } else {
      // A lease that spans tiers is short in another allocator, in whose queue it has no place.
      queue.leave(waiter);
      sleep(Math.min(leftNanos, POLL_NANOS), Long.MAX_VALUE);
    }
    return true;
  }

  void setReclaiming(boolean isReclaiming) {
    queue.setReclaiming(waiter, isReclaiming);
  }

  void requireNotInterrupted() throws InterruptedException {
    if (Thread.interrupted()) {
      throw new InterruptedException(
          "Interrupted while waiting for " + Bytes.format(request.demand.byteSize()));
    }
  }

  @Override
  public void close() {
    queue.leave(waiter);
    requester.quota().waiters.remove(waiter);
    if (event != null) {
      pool().upstream.recorder.endWait(event);
    }
  }

  /// Whatever was closed before the waiter joined a queue, or began to bar latecomers, woke nobody.
  /// So after either it tries again at once.
  private void awaitRoom(Refusal refusal, long leftNanos) {
    BargingGuard guard = waiter.guard;
    boolean wasBarring = guard.isBarring();
    Constraint full = refusal.shortage.in();
    Constraint cause =
        survey == null
            ? full
            : Objects.requireNonNullElse(guard.failed(survey, full, refusal.byteSize), full);
    // A strategy's rules, like the backend, bind everyone in the pool.
    QueuedConstraint queuedFor = cause instanceof QueuedConstraint own ? own : pool().upstream;
    if (queue.join(waiter, queuedFor, new Waiter.Need(cause, refusal.byteSize, refusal.shortage))
        || survey == null
        || (guard.isBarring() && !wasBarring)) {
      return;
    }
    boolean onlyClosesHelp =
        full instanceof Quota quota
            && pool().reclaimers.tiersWithin(quota).isEmpty()
            && pool().reclaimers.usersWithin(quota).isEmpty()
            && waiter.relyOnOlderCloses();
    sleep(
        onlyClosesHelp ? leftNanos : Math.min(leftNanos, POLL_NANOS),
        survey.neededBytes(cause, refusal.byteSize));
  }

  private BargingGuard.Survey surveyAfter(Refusal refusal) {
    Constraint full = refusal.shortage.in();
    Requester asker = refusal.requester;
    List<Constraint> fullAndWider = new ArrayList<>(List.of(full));
    asker.path().constraintsOf(asker.quota()).stream()
        .dropWhile(one -> !one.equals(full))
        .skip(1)
        .forEach(fullAndWider::add);
    return waiter.guard.survey(
        fullAndWider, one -> Occupancy.immovableBytes(one, asker, request.deadline));
  }

  private void sleep(long nanos, long neededBytes) {
    request.demand.requireOpen();
    event = event != null ? event : Recorder.beginWait(request.demand.byteSize());
    long startNanos = request.beginWait();
    waiter.sleep(nanos, neededBytes);
    request.endWait(startNanos);
  }

  private Participant pool() {
    return Objects.requireNonNull(requester.pool());
  }
}
