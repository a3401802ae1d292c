package dev.cistern.plan.solver;

import static java.util.Comparator.comparingLong;

import dev.cistern.plan.BufferLifetime;
import java.util.List;
import java.util.OptionalLong;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.function.ToIntFunction;
import org.jspecify.annotations.Nullable;

/// The state that the workers share: the subproblems whose plans are still too high, and the best
/// lower bound. It holds a valid plan from the start. Thread-safe.
final class Job {
  /// A subproblem and its top when it was queued. A worker may have lowered the top since.
  private record Queued(Subproblem subproblem, long topBytes) {
    Queued(Subproblem subproblem) {
      this(subproblem, subproblem.base.topBytes() + subproblem.peakBytes());
    }
  }

  private final ToIntFunction<String> indexOfId;
  private final OptionalLong capacityBytes;
  private final long[] offsets;
  private final Queue<Queued> highestFirst =
      new PriorityQueue<>(comparingLong(Queued::topBytes).reversed());
  private long committedPeakBytes;
  private LowerBound bound;
  private volatile boolean stopped;

  Job(List<BufferLifetime> buffers, ToIntFunction<String> indexOfId, OptionalLong capacityBytes) {
    this.indexOfId = indexOfId;
    this.capacityBytes = capacityBytes;
    offsets = new long[buffers.size()];
    for (BufferLifetime buffer : buffers) {
      if (Piece.of(buffer).isEmpty()) {
        commit(buffer, buffer.fixedOffset().orElse(0));
      }
    }
    Problem whole =
        new Problem(buffers.stream().filter(each -> !Piece.of(each).isEmpty()).toList());
    bound = LowerBound.of(buffers, whole);
    Decomposer.split(whole, this::commit, this::add);
  }

  /// Returns the subproblem that sets the peak, or null if there is nothing more to do.
  synchronized @Nullable Subproblem next() {
    Queued highest = highest();
    if (highest == null || highest.topBytes <= goalBytes() || isInfeasible()) {
      stop();
    }
    return highest == null || stopped ? null : highest.subproblem;
  }

  /// Returns the peak at which the search stops: the lower bound, or the capacity if that is
  /// higher.
  synchronized long goalBytes() {
    return Math.max(bound.bytes(), capacityBytes.orElse(0));
  }

  boolean hasCapacity() {
    return capacityBytes.isPresent();
  }

  synchronized long peakBytes() {
    Queued highest = highest();
    return Math.max(committedPeakBytes, highest == null ? 0 : highest.topBytes);
  }

  synchronized long boundBytes() {
    return bound.bytes();
  }

  synchronized void raiseBound(LowerBound proven) {
    bound = bound.orHigher(proven);
  }

  void stop() {
    stopped = true;
  }

  boolean isStopped() {
    return stopped;
  }

  /// Returns the best plan. Call this only after every worker has ended.
  synchronized Solution toSolution() {
    highestFirst.forEach(queued -> commit(queued.subproblem));
    return new Solution(
        offsets, bound.bytes(), isInfeasible() ? bound.explain(capacityBytes.orElseThrow()) : null);
  }

  private boolean isInfeasible() {
    return bound.bytes() > capacityBytes.orElse(Long.MAX_VALUE);
  }

  private @Nullable Queued highest() {
    Queued head = highestFirst.peek();
    while (head != null && !head.equals(new Queued(head.subproblem))) {
      highestFirst.add(new Queued(highestFirst.remove().subproblem));
      head = highestFirst.peek();
    }
    return head;
  }

  private void add(Subproblem subproblem) {
    Queued queued = new Queued(subproblem);
    if (queued.topBytes <= goalBytes()) {
      commit(subproblem);
    } else {
      highestFirst.add(queued);
    }
  }

  private void commit(Subproblem subproblem) {
    long[] found = subproblem.offsets();
    for (int buffer = 0; buffer < found.length; buffer++) {
      commit(subproblem.problem.buffers.get(buffer), subproblem.base.topBytes() + found[buffer]);
    }
  }

  private void commit(BufferLifetime buffer, long offset) {
    offsets[indexOfId.applyAsInt(buffer.id())] = offset;
    committedPeakBytes = Math.max(committedPeakBytes, offset + buffer.byteSize());
  }
}
