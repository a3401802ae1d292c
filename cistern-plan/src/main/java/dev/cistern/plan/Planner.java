package dev.cistern.plan;

import static java.util.Comparator.comparingLong;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/// Finds a [Plan]. Immutable.
public final class Planner {
  private Planner() {}

  /// Returns a planner that places the largest buffer first, each as low as it fits.
  public static Planner create() {
    return new Planner();
  }

  /// Returns a plan.
  ///
  /// @throws IllegalArgumentException if buffers overlap at their fixed offsets
  public Plan plan(Lifetimes lifetimes) {
    List<BufferLifetime> buffers = lifetimes.buffers();
    long[] offsets = new long[buffers.size()];
    List<Integer> order = new ArrayList<>(IntStream.range(0, offsets.length).boxed().toList());
    order.sort(comparingLong(index -> -buffers.get(index).byteSize()));
    order.sort(comparingLong(index -> buffers.get(index).fixedOffset().isPresent() ? 0 : 1));
    List<Integer> placed = new ArrayList<>();
    for (int index : order) {
      BufferLifetime buffer = buffers.get(index);
      long offset = 0;
      for (int other : placed) {
        BufferLifetime rival = buffers.get(other);
        if (rival.lower() < buffer.upper()
            && buffer.lower() < rival.upper()
            && offsets[other] < offset + buffer.byteSize()) {
          long end = Math.max(offset, offsets[other] + rival.byteSize());
          offset = Math.ceilDiv(end, buffer.byteAlignment()) * buffer.byteAlignment();
        }
      }
      offsets[index] = buffer.fixedOffset().orElse(offset);
      placed.add(index);
      placed.sort(comparingLong(other -> offsets[other]));
    }
    return Plan.of(lifetimes, offsets);
  }
}
