package dev.cistern.spill;

import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import dev.cistern.host.Host;
import dev.cistern.pool.MemoryPool;
import dev.cistern.testing.Stamps;
import java.lang.foreign.ValueLayout;
import org.junit.jupiter.api.Test;

final class AdoptionFaultTest {
  /** An overwritten guard makes the close throw, as a resource that fails to free would. */
  @Test
  @SuppressWarnings("restricted")
  void dataSurvivesItsOldBuffersCloseThrowing() {
    try (MemoryPool source = MemoryPool.builder(Host.memory()).debug(true).build();
        MemoryPool tier = MemoryPool.builder(Host.memory()).build();
        SpillStore store = SpillStore.builder().tier(tier).build()) {
      MemoryBuffer buffer = Stamps.stamped(source.allocate(100), 7);
      buffer.unsafeSegment().reinterpret(101).set(ValueLayout.JAVA_BYTE, 100, (byte) 7);
      try (Spillable data = store.adopt(buffer);
          Lease lease = data.read()) {
        assertThat(buffer.isOpen()).isFalse();
        Stamps.check(lease.buffer(), 7);
      }
      assertThat(store.stats().spillables()).isZero();
    }
  }
}
