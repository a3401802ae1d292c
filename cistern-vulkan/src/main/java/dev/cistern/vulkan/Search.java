package dev.cistern.vulkan;

import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.Request;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/// The ways in which one request may be served, best first. Every way is tried at no cost to others
/// before any may wait for a queue or make a store spill.
final class Search {
  private record Way(Pools.Member in, Request request) {}

  private final Pools pools;
  private final List<Way> ways = new ArrayList<>();

  Search(Pools pools) {
    this.pools = pools;
  }

  void add(Pools.Member in, Request request) {
    ways.add(new Way(in, request));
  }

  MemoryBuffer run() {
    for (Way way : ways) {
      MemoryBuffer buffer = tryWithinHeap(way);
      if (buffer != null) {
        return buffer;
      }
    }
    List<MemoryExhaustedException> refusals = new ArrayList<>();
    for (Way way : ways) {
      try {
        return way.in().pool().allocate(way.request());
      } catch (MemoryExhaustedException refusal) {
        refusals.add(refusal);
      }
    }
    throw mostTelling(refusals);
  }

  /// A request that may not wait asks no reclaimer, so this asks the heap's other pools.
  private @Nullable MemoryBuffer tryWithinHeap(Way way) {
    Pools.Member own = way.in();
    MemoryBuffer buffer = own.pool().tryAllocate(way.request());
    return buffer == null
            && pools.trim(other -> other.heap() == own.heap() && !other.equals(own)) > 0
        ? own.pool().tryAllocate(way.request())
        : buffer;
  }

  /// `TOO_LARGE` would say that closing buffers cannot help, which must hold for every way.
  private static MemoryExhaustedException mostTelling(List<MemoryExhaustedException> refusals) {
    MemoryExhaustedException chosen =
        refusals.stream()
            .filter(refusal -> refusal.reason() != MemoryExhaustedException.Reason.TOO_LARGE)
            .findFirst()
            .orElse(refusals.getFirst());
    refusals.stream().filter(other -> !other.equals(chosen)).forEach(chosen::addSuppressed);
    return chosen;
  }
}
