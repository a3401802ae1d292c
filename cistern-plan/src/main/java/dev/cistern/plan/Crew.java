package dev.cistern.plan;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/// The threads that work on a job, each with choices of its own. The calling thread only watches
/// the clock, so a deadline or an interrupt is seen whatever they are doing.
final class Crew {
  private static final Duration REPORT_INTERVAL = Duration.ofMillis(100);

  /// How many parts' lessons a thread keeps.
  private static final int MAX_PORTFOLIOS = 16;

  private final Job job;
  private final List<Thread> threads = new ArrayList<>();
  private final AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();

  Crew(Job job, int threadCount, long seed, long workLimit) {
    this.job = job;
    SplittableRandom seeds = new SplittableRandom(seed);
    for (int i = 0; i < threadCount; i++) {
      SplittableRandom random = seeds.split();
      Meter meter = new Meter(workLimit / threadCount, job::isOver);
      threads.add(
          Thread.ofPlatform()
              .name("cistern-plan-" + i)
              .daemon()
              .uncaughtExceptionHandler(this::fail)
              .unstarted(() -> work(random, meter)));
    }
  }

  /// Works until the job is done, `timeout` has passed or the caller is interrupted. No thread
  /// outlives the call.
  void run(Duration timeout, Planner.Listener listener) {
    long startNanos = System.nanoTime();
    try {
      listener.progress(job.peakBytes(), job.boundBytes());
      if (job.next() != null && timeout.isPositive()) {
        threads.forEach(Thread::start);
        watch(startNanos, timeout, listener);
      }
    } catch (InterruptedException _) {
      Thread.currentThread().interrupt();
    } finally {
      job.end();
      threads.forEach(Crew::awaitEnd);
    }
    switch (failure.get()) {
      case null -> {}
      case Error error -> throw error;
      case Throwable other -> throw new AssertionError("A fault in Cistern's planner", other);
    }
  }

  private void watch(long startNanos, Duration timeout, Planner.Listener listener)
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

  private void work(SplittableRandom random, Meter meter) {
    Map<Part, Portfolio> portfolios = new HashMap<>();
    for (Part part = job.next(); part != null && meter.spend(0); part = job.next()) {
      if (portfolios.size() == MAX_PORTFOLIOS && !portfolios.containsKey(part)) {
        portfolios.clear();
      }
      portfolios.computeIfAbsent(part, key -> new Portfolio(job, key, random)).takeTurn(meter);
    }
  }

  private void fail(Thread thread, Throwable thrown) {
    failure.compareAndSet(null, thrown);
    job.end();
  }

  private static void awaitEnd(Thread thread) {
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
