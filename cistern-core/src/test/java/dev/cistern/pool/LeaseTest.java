package dev.cistern.pool;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import dev.cistern.host.Host;
import dev.cistern.spill.SpillStore;
import dev.cistern.testing.Stamps;
import dev.cistern.testing.Threads;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

final class LeaseTest {
  private final MemoryPool pool = MemoryPool.builder(Host.memory()).build();

  @AfterEach
  void nothingLeaks() {
    pool.close();
  }

  @Test
  void aLeaseOutlivesItsBuffer() {
    MemoryBuffer buffer = Stamps.stamped(pool.allocate(64), 1);
    try (Lease lease = buffer.lease()) {
      buffer.close();
      Stamps.stamped(pool.allocate(64), 2).close();
      assertThat(lease.segment().get(JAVA_BYTE, 63)).isEqualTo((byte) 1);
      assertThat(lease.buffer()).isSameAs(buffer);
      assertThat(pool.stats().liveBytes()).isEqualTo(64);
    }
  }

  @Test
  void aLeaseOfASliceSeesOnlyTheSlice() {
    try (MemoryBuffer buffer = pool.allocate(64);
        MemoryBuffer slice = buffer.slice(8, 4);
        Lease lease = slice.lease()) {
      assertThat(lease.segment().address()).isEqualTo(buffer.address() + 8);
      assertThrows(IndexOutOfBoundsException.class, () -> lease.segment().get(JAVA_BYTE, 4));
    }
  }

  @Test
  void everyViewOfAClosedLeaseThrows() {
    try (MemoryBuffer buffer = pool.allocate(64)) {
      for (Lease lease : List.of(buffer.lease(), buffer.sharedLease())) {
        MemorySegment segment = lease.segment();
        ByteBuffer view = segment.asByteBuffer();
        lease.close();
        assertThatIllegalStateException().isThrownBy(() -> segment.get(JAVA_BYTE, 0));
        assertThatIllegalStateException().isThrownBy(() -> view.get(0));
        assertThatIllegalStateException().isThrownBy(lease::segment);
        assertThatIllegalStateException().isThrownBy(lease::buffer);
        assertThatIllegalStateException().isThrownBy(lease::close);
      }
      assertThat(pool.stats().liveBuffers()).isEqualTo(1);
    }
  }

  @Test
  void anotherThreadCanNeitherUseNorCloseAConfinedLease() throws Exception {
    try (MemoryBuffer buffer = pool.allocate(64);
        Lease lease = buffer.lease()) {
      MemorySegment segment = lease.segment();
      for (Executable use :
          List.<Executable>of(lease::close, lease::segment, () -> segment.get(JAVA_BYTE, 0))) {
        Threads.start(() -> assertThrows(WrongThreadException.class, use)).result();
      }
      segment.fill((byte) 1);
    }
  }

  @Test
  void aSharedLeaseWorksOnAnyThread() throws Exception {
    try (MemoryBuffer buffer = pool.allocate(10_000)) {
      Lease lease = buffer.sharedLease();
      IntStream.range(0, 10_000)
          .parallel()
          .forEach(at -> lease.segment().set(JAVA_BYTE, at, (byte) 3));
      Threads.together(1, _ -> lease.close());
      Stamps.check(buffer, 3);
    }
  }

  @Test
  void anEmptyBufferCanBeLeased() {
    try (MemoryBuffer buffer = pool.allocate(0);
        Lease lease = buffer.lease()) {
      assertThat(lease.segment().byteSize()).isZero();
    }
  }

  @Test
  void threeGibibytesAreOrdinary() {
    long byteSize = 3L << 30;
    try (MemoryBuffer buffer = pool.allocate(byteSize);
        MemoryBuffer end = buffer.slice(byteSize - 8, 8);
        Lease lease = buffer.lease()) {
      end.fill((byte) 6);
      assertThat(lease.segment().get(JAVA_BYTE, byteSize - 1)).isEqualTo((byte) 6);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"lease", "sharedLease", "arena", "store"})
  void aSegmentKeepsMemoryThatTheCollectorWouldFree(String source) {
    record Held(MemorySegment segment, WeakReference<MemorySegment.Scope> memory) {}
    Supplier<Held> careless =
        () -> {
          Arena automatic = Arena.ofAuto();
          MemoryPool dropped =
              MemoryPool.builder(Host.wrap(automatic.allocate(1 << 20)))
                  .releaseIdleAfter(ChronoUnit.FOREVER.getDuration())
                  .build();
          MemorySegment segment =
              switch (source) {
                case "lease" -> dropped.allocate(64).lease().segment();
                case "sharedLease" -> dropped.allocate(64).sharedLease().segment();
                case "arena" -> dropped.arena().allocate(64);
                default ->
                    SpillStore.builder().tier(dropped).build().allocate(64).write().segment();
              };
          return new Held(segment, new WeakReference<>(automatic.scope()));
        };
    Held held = careless.get();
    System.gc();
    assertThat(held.memory().get()).isNotNull();
    held.segment().fill((byte) 1);
  }
}
