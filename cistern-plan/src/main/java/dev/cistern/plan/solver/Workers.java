package dev.cistern.plan.solver;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/// The threads that work on a job, each with its own random choices. The calling thread only waits
/// and reports, so it notices a deadline or an interrupt whatever the workers are doing.
final class Workers {
  private static final Duration REPORT_INTERVAL = Duration.ofMillis(100);

  /// A portfolio holds its subproblem's nogoods, so a worker keeps only this many.
  private static final int MAX_PORTFOLIOS = 16;

  private final Job job;
  private final List<Thread> threads = new ArrayList<>();
  private final AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();

  Workers(Job job, int threadCount, long seed, long workLimit) {
    this.job = job;
    SplittableRandom seeds = new SplittableRandom(seed);
    for (int i = 0; i < threadCount; i++) {
      SplittableRandom random = seeds.split();
      WorkBudget budget = new WorkBudget(workLimit / threadCount, job::isStopped);
      threads.add(
          Thread.ofPlatform()
              .name("cistern-plan-" + i)
              .daemon()
              .uncaughtExceptionHandler(this::fail)
              .unstarted(() -> work(random, budget)));
    }
  }

  /// Works until the job is done, `timeout` has passed or the caller is interrupted. No thread
  /// outlives the call.
  void run(Duration timeout, Solver.Listener listener) {
    long startNanos = System.nanoTime();
    try {
      listener.progress(job.peakBytes(), job.boundBytes());
      if (job.next() != null && timeout.isPositive()) {
        threads.forEach(Thread::start);
        awaitWorkers(startNanos, timeout, listener);
      }
    } catch (InterruptedException _) {
      Thread.currentThread().interrupt();
    } finally {
      job.stop();
      threads.forEach(Workers::joinUninterruptibly);
    }
    switch (failure.get()) {
      case null -> {}
      case Error error -> throw error;
      case Throwable other -> throw new AssertionError("A fault in Cistern's planner", other);
    }
  }

  private void awaitWorkers(long startNanos, Duration timeout, Solver.Listener listener)
      throws InterruptedException {
    for (Thread thread : threads) {
      while (thread.isAlive()) {
        Duration left = timeout.minusNanos(System.nanoTime() - startNanos);
        if (!left.isPositive()) {
          return;
        }
        thread.join(left.compareTo(REPORT_INTERVAL) < 0 ? left : REPORT_INTERVAL);
        listener.progress(job.peakBytes(), job.boundBytes());
      }
    }
  }

  private void work(SplittableRandom random, WorkBudget budget) {
    Map<Subproblem, Portfolio> portfolios = new HashMap<>();
    for (Subproblem subproblem = job.next();
        subproblem != null && budget.spend(0);
        subproblem = job.next()) {
      if (portfolios.size() == MAX_PORTFOLIOS && !portfolios.containsKey(subproblem)) {
        portfolios.clear();
      }
      portfolios
          .computeIfAbsent(subproblem, key -> new Portfolio(job, key, random))
          .takeTurn(budget);
    }
  }

  private void fail(Thread thread, Throwable thrown) {
    failure.compareAndSet(null, thrown);
    job.stop();
  }

  private static void joinUninterruptibly(Thread thread) {
    boolean interrupted = false;
    while (thread.isAlive()) {
      try {
        thread.join();
      } catch (InterruptedException _) {
        interrupted = true;
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }
}
