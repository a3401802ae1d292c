package dev.cistern.spill;

import static dev.cistern.testing.Sizes.KIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.cistern.Request;
import dev.cistern.host.Host;
import dev.cistern.pool.Budget;
import dev.cistern.pool.MemoryPool;
import dev.cistern.pool.Strategy;
import dev.cistern.spi.Block;
import dev.cistern.spi.MemoryResource;
import dev.cistern.testing.Log;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * A victim is closed while it is being evicted, so the request that evicts it also frees its copy
 * in the slow tier. That fails, when the request has its memory already.
 */
final class EvictionFaultTest extends Rig {
  private static final long SIZE = 64 * KIB;

  enum Way {
    ALLOCATE,
    ALLOCATE_WITH_DEADLINE,
    ALLOCATE_SPILLABLE,
    RESERVE
  }

  @RegisterExtension final Log log = new Log();
  private final HookedMemory fastMemory = new HookedMemory();
  private final HookedMemory slowMemory = new HookedMemory();
  private final Budget budget = Budget.of("fast", fastMemory.footprintBytes(SIZE, 64));
  private final MemoryPool fast = closedAfter(uncached(fastMemory).budget(budget).build());
  private final MemoryPool slow = closedAfter(uncached(slowMemory).build());
  private final SpillStore store = build(SpillStore.builder().tier(fast).tier(slow));

  @ParameterizedTest
  @EnumSource
  void theRequestSucceedsAndTheFaultIsLogged(Way way) throws Exception {
    IllegalStateException fault = new IllegalStateException("The slow tier failed.");
    closeAVictimMidway(
        () -> {
          throw fault;
        });
    try (AutoCloseable _ = request(way)) {
      assertThat(budget.usedBytes()).isGreaterThanOrEqualTo(SIZE);
    }
    assertThat(log.about("closed while it was being evicted"))
        .singleElement()
        .satisfies(entry -> assertThat(entry.getThrown()).isSameAs(fault));
  }

  @ParameterizedTest
  @EnumSource
  void anErrorEndsTheRequestAndItKeepsNothing(Way way) {
    OutOfMemoryError fault = new OutOfMemoryError("The slow tier failed.");
    closeAVictimMidway(
        () -> {
          throw fault;
        });
    assertThat(assertThrows(OutOfMemoryError.class, () -> request(way))).isSameAs(fault);
  }

  @AfterEach
  void allIsBack() {
    slow.trim();
    assertThat(fast.stats().liveBuffers()).isZero();
    assertThat(budget.usedBytes()).isZero();
    assertThat(slow.stats().heldBytes()).isZero();
    assertThat(store.stats().spillables()).isZero();
  }

  private void closeAVictimMidway(Runnable slowFree) {
    Spillable victim = written(store, SIZE, 1);
    fastMemory.beforeNextFree.set(victim::close);
    slowMemory.beforeNextFree.set(slowFree);
  }

  private AutoCloseable request(Way way) throws InterruptedException {
    return switch (way) {
      case ALLOCATE -> fast.allocate(SIZE);
      case ALLOCATE_WITH_DEADLINE -> fast.allocate(Request.of(SIZE), FOREVER);
      case ALLOCATE_SPILLABLE -> store.allocate(SIZE);
      case RESERVE -> budget.reserve("foreign", SIZE);
    };
  }

  private static MemoryPool.Builder uncached(MemoryResource memory) {
    return MemoryPool.builder(memory).strategy(Strategy.passThrough());
  }

  private static final class HookedMemory implements MemoryResource {
    final AtomicReference<Runnable> beforeNextFree = new AtomicReference<>(() -> {});

    @Override
    public Block allocate(long byteSize, long byteAlignment) {
      return Host.memory().allocate(byteSize, byteAlignment);
    }

    @Override
    public void free(Block block) {
      beforeNextFree.getAndSet(() -> {}).run();
      Host.memory().free(block);
    }

    @Override
    public boolean isHostAccessible() {
      return true;
    }

    @Override
    public boolean isDeviceAccessible() {
      return false;
    }
  }
}
