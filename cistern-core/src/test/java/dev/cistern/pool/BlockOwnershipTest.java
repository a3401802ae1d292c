package dev.cistern.pool;

import static dev.cistern.testing.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryBuffers;
import dev.cistern.Request;
import dev.cistern.host.Host;
import dev.cistern.host.OtherSystems;
import dev.cistern.spi.MemoryResource;
import dev.cistern.spi.TrackedResource;
import dev.cistern.spi.VirtualMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.ValueLayout;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A buffer shows its block and its resource, but only the pool may free that block. */
final class BlockOwnershipTest {
  @ParameterizedTest
  @ValueSource(longs = {100, 4 * MIB})
  void noResourceOfOursFreesABlockThatAPoolUses(long byteSize) {
    try (Arena arena = Arena.ofConfined();
        MemoryPool lower = MemoryPool.builder(Host.memory()).build()) {
      for (MemoryResource resource :
          List.of(
              Host.memory(),
              OtherSystems.memory(),
              Host.wrap(arena.allocate(16 * MIB)),
              TrackedResource.of(Host.memory()),
              lower.asResource())) {
        for (Strategy strategy : List.of(Strategy.auto(), Strategy.passThrough())) {
          try (MemoryPool pool = MemoryPool.builder(resource).strategy(strategy).build();
              MemoryBuffer buffer = pool.allocate(byteSize)) {
            buffer.fill((byte) 7);
            assertThatIllegalStateException()
                .isThrownBy(() -> buffer.resource().free(buffer.block()))
                .withMessageContaining("A pool is using this block");
            assertIntact(buffer);
          }
        }
      }
    }
  }

  @Test
  @EnabledOnOs(OS.LINUX)
  void norTakesItsPagesAwayEvenAfterThePoolHasGivenSomeBack() {
    VirtualMemory pages = Host.memory().virtualMemory().orElseThrow();
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).build();
        MemoryBuffer buffer = pool.allocate(4 * MIB)) {
      buffer.fill((byte) 7);
      pool.allocate(4 * MIB).closeEagerly();
      assertThatIllegalStateException()
          .isThrownBy(() -> pages.decommit(buffer.block(), buffer.offset(), 4 * MIB));
      assertThatIllegalStateException().isThrownBy(() -> pages.release(buffer.block()));
      assertIntact(buffer);
    }
  }

  @Test
  void aListOfBuffersClosesOnlyOnce() throws InterruptedException {
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).build()) {
      MemoryBuffers both = pool.allocateAll(List.of(Request.of(1), Request.of(2)), Duration.ZERO);
      both.getFirst().close();
      both.close();
      assertThatIllegalStateException()
          .isThrownBy(both::close)
          .withMessageContaining("already closed");
    }
  }

  private static void assertIntact(MemoryBuffer buffer) {
    try (Lease lease = buffer.lease()) {
      assertThat(lease.segment().get(ValueLayout.JAVA_BYTE, buffer.byteSize() - 1))
          .isEqualTo((byte) 7);
    }
  }
}
