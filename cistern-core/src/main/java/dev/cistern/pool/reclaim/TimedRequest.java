package dev.cistern.pool.reclaim;

import dev.cistern.internal.Bytes;
import dev.cistern.pool.diagnostics.RefusalReport;
import dev.cistern.pool.engine.BatchAllocation;
import dev.cistern.pool.engine.PoolAllocator;
import dev.cistern.pool.jfr.Events;
import dev.cistern.pool.jfr.Recorder;
import dev.cistern.pool.limit.BargingGuard;
import dev.cistern.pool.limit.Constraint;
import dev.cistern.pool.limit.Quota;
import dev.cistern.pool.limit.Rule;
import dev.cistern.pool.limit.Shortage;
import dev.cistern.pool.limit.WaitQueue;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/// One caller's wait in the line, until an errand succeeds or its deadline passes.
public final class TimedRequest {
  /// Every close wakes the first waiter. But a fence that is reached, or a backend or reclaimer
  /// that has room again, tells nobody, so the first waiter also looks for itself this often.
  private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

  private final PoolAllocator allocator;
  private final BatchAllocation whole;
  private final Errand errand;
  private final List<Constraint> constraints;
  private final BargingGuard latecomers = new BargingGuard();

  /// What older buffers left too little of in the last attempt, if that is known.
  private @Nullable Constraint keptOutBy;

  /// Begun at the first sleep.
  private Events.@Nullable Wait wait;

  /// `whole` is all that the errand could need of `allocator`.
  public TimedRequest(PoolAllocator allocator, BatchAllocation whole, Errand errand) {
    this.allocator = allocator;
    this.whole = whole;
    this.errand = errand;
    constraints = allocator.constraints();
  }

  public void await(Duration timeout) throws InterruptedException {
    long timeoutNanos = Math.max(0, TimeUnit.NANOSECONDS.convert(timeout));
    long startNanos = System.nanoTime();
    long totalBytes = whole.totalBytes();
    WaitQueue line = allocator.pool.upstream.limit.waiters;
    WaitQueue.Waiter waiter = line.arrive(constraints, latecomers);
    try {
      allocator.quota.waiters.add(Thread.currentThread());
      for (Refusal denial = null; ; ) {
        requireOpen();
        if (Thread.interrupted()) {
          throw new InterruptedException(
              "Interrupted while waiting for " + Bytes.format(totalBytes));
        }
        Refusal hopeless = whole.hopeless();
        if (hopeless != null) {
          throw hopeless.exception();
        }
        Constraint behind = totalBytes == 0 ? null : line.yieldToEarlier(waiter);
        denial =
            behind == null
                ? attemptAfter(denial)
                : new Refusal(allocator, totalBytes, new Shortage(behind, totalBytes), null);
        if (denial == null) {
          return;
        }
        if (denial.shortage.isFinal()) {
          throw denial.exception();
        }
        long leftNanos = timeoutNanos - (System.nanoTime() - startNanos);
        if (leftNanos <= 0) {
          throw RefusalReport.afterWaiting(denial, timeout, behind != null);
        }
        if (behind != null) {
          sleep(leftNanos);
        } else if (!joins(line, waiter, denial)) {
          sleep(Math.min(leftNanos, longestSleepNanos(denial)));
        }
      }
    } finally {
      line.leave(waiter);
      allocator.quota.waiters.remove(Thread.currentThread());
      if (wait != null) {
        allocator.pool.upstream.recorder.endWait(wait);
      }
    }
  }

  private @Nullable Refusal attemptAfter(@Nullable Refusal last) throws InterruptedException {
    BargingGuard.Survey before = last == null ? null : latecomers.survey(last);
    Refusal denial = errand.insist();
    keptOutBy =
        denial == null || before == null ? null : latecomers.failed(before, denial.shortage.in());
    return denial;
  }

  /// See [WaitQueue#waitFor]. A strategy's rules, like the backend, bind everyone in the pool. A
  /// lease that spans tiers can be short in another allocator, and then stands in no queue.
  private boolean joins(WaitQueue line, WaitQueue.Waiter waiter, Refusal denial) {
    if (!denial.allocator.equals(allocator)) {
      line.leave(waiter);
      return false;
    }
    Constraint full = keptOutBy != null ? keptOutBy : denial.shortage.in();
    return line.waitFor(waiter, full instanceof Rule ? allocator.pool.upstream : full, full);
  }

  /// A lock on the way here may have used up a wake-up, so a long sleep's cause is looked at again.
  private long longestSleepNanos(Refusal denial) {
    if (denial.allocator.equals(allocator)
        && denial.shortage.in() instanceof Quota quota
        && !Reclaimers.anyFor(quota, allocator.pool)) {
      return quota.isTooFullFor(denial.byteSize) ? Long.MAX_VALUE : 0;
    }
    return POLL_NANOS;
  }

  private void sleep(long nanos) {
    requireOpen();
    wait = wait != null ? wait : Recorder.beginWait(whole.totalBytes());
    LockSupport.parkNanos(this, nanos);
  }

  private void requireOpen() {
    allocator.requireOpen();
    errand.requireOpen();
  }
}
