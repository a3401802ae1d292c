package dev.cistern.vulkan;

import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.Request;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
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
        return insist(way);
      } catch (MemoryExhaustedException refusal) {
        refusals.add(refusal);
      }
    }
    throw mostTelling(refusals);
  }

  /// The driver's budget is no `Budget`, so nothing else would ask the heap's other pools.
  private @Nullable MemoryBuffer tryWithinHeap(Way way) {
    MemoryBuffer buffer = way.in().pool().tryAllocate(way.request());
    return buffer == null
            && trim(other -> other.heap() == way.in().heap() && !other.equals(way.in()))
        ? way.in().pool().tryAllocate(way.request())
        : buffer;
  }

  /// The number of allocations is one for all heaps.
  private MemoryBuffer insist(Way way) {
    try {
      return way.in().pool().allocate(way.request());
    } catch (MemoryExhaustedException refusal) {
      if (refusal.reason() == MemoryExhaustedException.Reason.BACKEND && trim(_ -> true)) {
        return way.in().pool().allocate(way.request());
      }
      throw refusal;
    }
  }

  private boolean trim(Predicate<Pools.Member> isAsked) {
    return pools.all().stream().filter(isAsked).mapToLong(member -> member.pool().trim()).sum() > 0;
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
