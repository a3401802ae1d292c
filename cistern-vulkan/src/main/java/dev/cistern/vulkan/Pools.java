package dev.cistern.vulkan;

import dev.cistern.Stats;
import dev.cistern.internal.Figures;
import dev.cistern.internal.Results;
import dev.cistern.pool.Budget;
import dev.cistern.pool.MemoryPool;
import dev.cistern.pool.Strategy;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/// An allocator's pools: one for each kind of memory that was asked for, each under its heap's
/// budget. Thread-safe.
final class Pools {
  /// A pool, and the heap that it draws on.
  record Member(MemoryPool pool, int heap) {}

  final List<Budget> heapBudgets;

  private final String name;
  private final Budget whole;
  private final Consumer<MemoryPool.Builder> settings;
  private final Meter meter = new Meter();
  private final Map<VulkanMemory, Member> members = new LinkedHashMap<>();
  private boolean isClosed;

  Pools(VulkanDevice device, Budget whole, Consumer<MemoryPool.Builder> settings) {
    this.whole = whole;
    this.settings = settings;
    name = whole.name();
    heapBudgets =
        IntStream.range(0, device.driver.facts().heapBytes().size())
            .mapToObj(heap -> whole.child(name + " heap " + heap, device.heaps.byteSizeOf(heap)))
            .toList();
  }

  Member of(VulkanMemory memory) {
    synchronized (this) {
      requireOpen();
      if (members.containsKey(memory)) {
        return members.get(memory);
      }
    }
    MemoryPool.Builder builder = builderFor(memory);
    synchronized (this) {
      requireOpen();
      return members.computeIfAbsent(memory, _ -> newMember(builder.build(), memory.type.heap()));
    }
  }

  long trim(Predicate<Member> isAsked) {
    List<Member> all;
    synchronized (this) {
      requireOpen();
      all = List.copyOf(members.values());
    }
    return all.stream().filter(isAsked).mapToLong(member -> member.pool().trim()).sum();
  }

  String dump() {
    return everyPool().stream().map(MemoryPool::dump).collect(Collectors.joining("\n"));
  }

  Stats stats() {
    List<Stats> each = everyPool().stream().map(MemoryPool::stats).toList();
    return Results.make(
        Stats.class,
        new Figures(
            sum(each, Stats::liveBytes),
            sum(each, Stats::liveBuffers),
            whole.limitBytes(),
            sum(each, Stats::heldBytes),
            meter.peakBytes(),
            sum(each, Stats::cachedBytes),
            sum(each, Stats::pendingBytes),
            each.stream().mapToLong(Stats::pageBytes).max().orElse(1),
            sum(each, Stats::backendCalls)));
  }

  /// Closes every pool, and throws the first complaint with the others attached.
  void close() {
    synchronized (this) {
      requireOpen();
      isClosed = true;
    }
    closeFrom(everyPool(), 0);
  }

  private static void closeFrom(List<MemoryPool> pools, int first) {
    if (first < pools.size()) {
      try (MemoryPool _ = pools.get(first)) {
        closeFrom(pools, first + 1);
      }
    }
  }

  private synchronized List<MemoryPool> everyPool() {
    return members.values().stream().map(Member::pool).toList();
  }

  /// The driver's budgets and its number of allocations are no `Budget`, so nothing else would ask
  /// the other pools for their empty blocks.
  private Member newMember(MemoryPool pool, int heap) {
    Member member = new Member(pool, heap);
    pool.addReclaimer(
        _ -> {
          try {
            return trim(other -> !other.equals(member));
          } catch (IllegalStateException _) {
            // These pools are closing, and the request may be another's under the same budget.
            return 0;
          }
        });
    return member;
  }

  /// Guards need a `VkBuffer` to be written through, and room that a dedicated block cannot give.
  private MemoryPool.Builder builderFor(VulkanMemory memory) {
    MemoryPool.Builder builder = MemoryPool.builder(memory.meteredBy(meter));
    settings.accept(builder);
    if (memory.kind.isForTargets()) {
      builder.strategy(Strategy.passThrough());
    }
    if (memory.kind.isForTargets() || memory.type.usageFlags() == 0) {
      builder.debug(false);
    }
    return builder.name(name + " " + memory.kind).budget(heapBudgets.get(memory.type.heap()));
  }

  private void requireOpen() {
    if (isClosed) {
      throw new IllegalStateException("The allocator \"" + name + "\" is closed.");
    }
  }

  private static long sum(List<Stats> each, ToLongFunction<Stats> figure) {
    return each.stream().mapToLong(figure).sum();
  }
}
