package dev.cistern.plan.solver;

import dev.cistern.plan.BufferLifetime;
import java.time.Duration;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.ToIntFunction;

/// Finds offsets for one list of buffers. It is used once, by one thread.
///
/// The constructor builds a first plan, which no deadline can cut short. [#solve] then improves
/// that plan on worker threads.
public final class Solver {
  /// Receives the best peak and the best lower bound so far, on the thread that called [#solve].
  @FunctionalInterface
  public interface Listener {
    void progress(long peakBytes, long boundBytes);
  }

  private final Job job;

  /// Builds the first plan.
  ///
  /// @param buffers no two of which overlap at their fixed offsets
  /// @param indexOfId gives a buffer's index in `buffers`
  /// @param capacityBytes a peak that is good enough; if empty, the peak is minimised
  public Solver(
      List<BufferLifetime> buffers, ToIntFunction<String> indexOfId, OptionalLong capacityBytes) {
    job = new Job(buffers, indexOfId, capacityBytes);
  }

  /// Returns the best plan found by the time the goal is reached or proven impossible, the work or
  /// the time runs out, or the caller is interrupted. No worker thread outlives the call.
  public Solution solve(
      int threadCount, long seed, long workLimit, Duration timeout, Listener listener) {
    new Workers(job, threadCount, seed, workLimit).run(timeout, listener);
    return job.toSolution();
  }
}
