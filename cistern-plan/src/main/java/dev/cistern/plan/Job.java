package dev.cistern.plan;

import static java.util.Comparator.comparingLong;

import java.util.List;
import java.util.OptionalLong;
import java.util.PriorityQueue;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/// What the threads of one call to a planner share: the parts that are still too high, and the best
/// bound. It holds a valid plan from the start. Thread-safe.
final class Job {
  /// A part, and its top when it was queued. It may be lower by now.
  private record Queued(Part part, long topBytes) {
    Queued(Part part) {
      this(part, part.plinth.topBytes() + part.peakBytes());
    }
  }

  private final Lifetimes lifetimes;
  private final OptionalLong capacityBytes;
  private final long[] offsets;
  private final Queue<Queued> highestFirst =
      new PriorityQueue<>(comparingLong(Queued::topBytes).reversed());
  private long settledPeakBytes;
  private Bound bound;
  private volatile boolean over;

  Job(Lifetimes lifetimes, OptionalLong capacityBytes) {
    this.lifetimes = lifetimes;
    this.capacityBytes = capacityBytes;
    List<BufferLifetime> buffers = lifetimes.buffers();
    offsets = new long[buffers.size()];
    for (BufferLifetime buffer : buffers) {
      if (Piece.of(buffer).isEmpty()) {
        settle(buffer, buffer.fixedOffset().orElse(0));
      }
    }
    Problem whole =
        new Problem(buffers.stream().filter(each -> !Piece.of(each).isEmpty()).toList());
    bound = Bound.of(buffers, whole);
    Splitter.split(whole, this::settle, this::add);
  }

  /// Returns the part that sets the peak, or null if there is nothing more to do.
  synchronized @Nullable Part next() {
    Queued highest = highest();
    if (highest == null || highest.topBytes <= goalBytes() || isRefuted()) {
      end();
    }
    return highest == null || over ? null : highest.part;
  }

  /// Returns a peak that there is no use in going below.
  synchronized long goalBytes() {
    return Math.max(bound.bytes(), capacityBytes.orElse(0));
  }

  boolean hasCapacity() {
    return capacityBytes.isPresent();
  }

  synchronized long peakBytes() {
    Queued highest = highest();
    return Math.max(settledPeakBytes, highest == null ? 0 : highest.topBytes);
  }

  synchronized long boundBytes() {
    return bound.bytes();
  }

  synchronized void prove(Bound proven) {
    bound = bound.orHigher(proven);
  }

  void end() {
    over = true;
  }

  boolean isOver() {
    return over;
  }

  /// Returns the best plan, once no thread works on it.
  synchronized Plan toPlan() {
    highestFirst.forEach(queued -> settle(queued.part));
    Obstacle obstacle = isRefuted() ? bound.against(capacityBytes.orElseThrow()) : null;
    try {
      return new Plan(lifetimes, offsets, bound.bytes(), obstacle);
    } catch (IllegalArgumentException e) {
      throw new AssertionError("The planner made a bad plan, which is a fault in Cistern", e);
    }
  }

  private boolean isRefuted() {
    return bound.bytes() > capacityBytes.orElse(Long.MAX_VALUE);
  }

  private @Nullable Queued highest() {
    Queued head = highestFirst.peek();
    while (head != null && !head.equals(new Queued(head.part))) {
      highestFirst.add(new Queued(highestFirst.remove().part));
      head = highestFirst.peek();
    }
    return head;
  }

  private void add(Part part) {
    Queued queued = new Queued(part);
    if (queued.topBytes <= goalBytes()) {
      settle(part);
    } else {
      highestFirst.add(queued);
    }
  }

  private void settle(Part part) {
    long[] found = part.offsets();
    for (int buffer = 0; buffer < found.length; buffer++) {
      settle(part.problem.buffers.get(buffer), part.plinth.topBytes() + found[buffer]);
    }
  }

  private void settle(BufferLifetime buffer, long offset) {
    offsets[lifetimes.name(buffer.id()).index()] = offset;
    settledPeakBytes = Math.max(settledPeakBytes, offset + buffer.byteSize());
  }
}
