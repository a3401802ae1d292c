package dev.cistern.plan;

import dev.cistern.plan.solver.Solution;
import dev.cistern.plan.solver.Solver;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.OptionalLong;

/// Finds offsets with the lowest peak, or ones that fit a capacity. Immutable, so one planner can
/// be kept and shared.
///
/// ```java
/// Lifetimes lifetimes =
///     Lifetimes.builder()
///         .add(BufferLifetime.of("input", 0, 2, 4096))
///         .add(BufferLifetime.of("hidden", 1, 3, 8192))
///         .add(BufferLifetime.of("output", 2, 4, 4096))
///         .build();
/// Plan plan = Planner.create().timeout(Duration.ofSeconds(2)).plan(lifetimes);
/// System.out.println(plan.peakBytes()); // 12288: the output takes the input's place
/// ```
public final class Planner {
  /// Each thread keeps about 60 bytes for each buffer, so all threads together stay within 240 MiB.
  private static final int MAX_BUFFERS_OF_ALL_THREADS = 4 << 20;

  /// The time reserved from the timeout to stop the threads; the next constant adds time to check
  /// the plan. The reserve never exceeds what the first plan took, so a fast machine reserves less.
  private static final long SHUTDOWN_NANOS = 50_000_000;

  private static final long CHECK_NANOS_PER_BUFFER = 4000;

  /// Receives a planner's progress.
  @FunctionalInterface
  public interface Listener {
    /// Gives the peak of the best plan so far, and a peak that no plan can go below. It is called
    /// on the thread that asked for the plan, about ten times a second once there is a first one.
    void progress(long peakBytes, long boundBytes);
  }

  private final OptionalLong capacityBytes;
  private final Duration timeout;
  private final int threads;
  private final long seed;
  private final long workLimit;
  private final Listener listener;

  private Planner(
      OptionalLong capacityBytes,
      Duration timeout,
      int threads,
      long seed,
      long workLimit,
      Listener listener) {
    this.capacityBytes = capacityBytes;
    this.timeout = timeout;
    this.threads = threads;
    this.seed = seed;
    this.workLimit = workLimit;
    this.listener = listener;
  }

  /// Returns a planner that minimises the peak, on every core, for at most 10 seconds.
  public static Planner create() {
    int cores = Runtime.getRuntime().availableProcessors();
    return new Planner(
        OptionalLong.empty(), Duration.ofSeconds(10), cores, 0, Long.MAX_VALUE, (_, _) -> {});
  }

  /// Returns this planner, stopping at the first plan whose peak is within a capacity, or at the
  /// proof that there is none.
  ///
  /// @throws IllegalArgumentException if `capacityBytes` is negative
  public Planner capacity(long capacityBytes) {
    require(capacityBytes >= 0, "The capacity is negative: " + capacityBytes);
    return new Planner(OptionalLong.of(capacityBytes), timeout, threads, seed, workLimit, listener);
  }

  /// Returns this planner with the time by which it returns. A first plan is made and the last is
  /// checked in any case, which for a million buffers can take longer.
  ///
  /// @throws IllegalArgumentException if `timeout` is negative
  public Planner timeout(Duration timeout) {
    require(!timeout.isNegative(), "The timeout is negative: " + timeout);
    return new Planner(capacityBytes, timeout, threads, seed, workLimit, listener);
  }

  /// Returns this planner with the most threads that it may use.
  ///
  /// @throws IllegalArgumentException if `threads` is less than 1
  public Planner threads(int threads) {
    require(threads >= 1, "The number of threads is less than 1: " + threads);
    return new Planner(capacityBytes, timeout, threads, seed, workLimit, listener);
  }

  /// Returns this planner with a seed for its choices. The default is 0.
  public Planner seed(long seed) {
    return new Planner(capacityBytes, timeout, threads, seed, workLimit, listener);
  }

  /// Returns this planner with a limit on the work of all its threads together. A million units
  /// take a core roughly a second, but they are counted and not timed: on one thread, the same seed
  /// and limit give the same plan, unless the timeout comes first.
  ///
  /// @throws IllegalArgumentException if `units` is negative
  public Planner workLimit(long units) {
    require(units >= 0, "The work limit is negative: " + units);
    return new Planner(capacityBytes, timeout, threads, seed, units, listener);
  }

  /// Returns this planner with a listener. What the listener throws ends [#plan].
  public Planner listener(Listener listener) {
    Objects.requireNonNull(listener);
    return new Planner(capacityBytes, timeout, threads, seed, workLimit, listener);
  }

  /// Returns the best plan found, even if it is above the capacity. An interrupt ends the search as
  /// the timeout does, and the thread stays interrupted.
  ///
  /// @throws IllegalArgumentException if buffers overlap at their fixed offsets
  public Plan plan(Lifetimes lifetimes) {
    long startNanos = System.nanoTime();
    requireFixedApart(lifetimes);
    Solver solver =
        new Solver(lifetimes.buffers(), id -> lifetimes.location(id).index(), capacityBytes);
    int count = Math.max(1, lifetimes.buffers().size());
    long spentNanos = System.nanoTime() - startNanos;
    long reservedNanos = Math.min(spentNanos, SHUTDOWN_NANOS + CHECK_NANOS_PER_BUFFER * count);
    int threadCount = Math.clamp(MAX_BUFFERS_OF_ALL_THREADS / count, 1, threads);
    Duration searchTime = timeout.minusNanos(spentNanos + reservedNanos);
    return toPlan(
        lifetimes, solver.solve(threadCount, seed, workLimit, searchTime, listener::progress));
  }

  private static Plan toPlan(Lifetimes lifetimes, Solution solution) {
    Solution.Infeasibility proof = solution.infeasibility();
    Obstacle obstacle =
        proof == null ? null : new Obstacle(proof.step(), proof.ids(), proof.message());
    try {
      return new Plan(lifetimes, solution.offsets(), solution.boundBytes(), obstacle);
    } catch (IllegalArgumentException e) {
      throw new AssertionError("The planner made a bad plan, which is a fault in Cistern", e);
    }
  }

  private static void requireFixedApart(Lifetimes lifetimes) {
    List<BufferLifetime> fixed =
        lifetimes.buffers().stream().filter(buffer -> buffer.fixedOffset().isPresent()).toList();
    Checker.check(
        fixed, fixed.stream().mapToLong(each -> each.fixedOffset().orElseThrow()).toArray());
  }

  private static void require(boolean condition, String problem) {
    if (!condition) {
      throw new IllegalArgumentException(problem);
    }
  }
}
