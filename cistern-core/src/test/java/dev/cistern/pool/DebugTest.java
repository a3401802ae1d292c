package dev.cistern.pool;

import static dev.cistern.testing.Sizes.GIB;
import static dev.cistern.testing.Sizes.KIB;
import static dev.cistern.testing.Sizes.MIB;
import static dev.cistern.testing.Stamps.stamped;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.cistern.Allocator;
import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import dev.cistern.Request;
import dev.cistern.host.Host;
import dev.cistern.spi.Block;
import dev.cistern.spi.MemoryResource;
import dev.cistern.spill.SpillStore;
import dev.cistern.spill.Spillable;
import dev.cistern.testing.FakeMemory;
import dev.cistern.testing.FakeQueue;
import dev.cistern.testing.Log;
import dev.cistern.testing.RandomUse;
import dev.cistern.testing.Stamps;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

final class DebugTest {
  @RegisterExtension final Log log = new Log();

  static Stream<Strategy> strategies() {
    return Stream.of(
        Strategy.auto(),
        Strategy.buddy(),
        Strategy.slabs(64 * MIB, 64, 8 * MIB, 8 * MIB),
        Strategy.regions(),
        Strategy.passThrough());
  }

  @ParameterizedTest
  @MethodSource("strategies")
  void aWriteJustOutsideABufferIsFoundAtItsClose(Strategy strategy) {
    try (MemoryPool pool = debugging(Host.memory()).strategy(strategy).build()) {
      for (Request request :
          List.of(
              Request.of(1),
              Request.of(1001).aligned(4096),
              Request.of(3 * MIB),
              Request.of(64).dedicated())) {
        for (long offset : new long[] {-64, -1, request.byteSize(), request.byteSize() + 63}) {
          MemoryBuffer buffer = pool.allocate(request.ownedBy("clumsy"));
          rawByte(buffer.address() + offset).fill((byte) 0);
          assertThatIllegalStateException()
              .isThrownBy(buffer::close)
              .withMessageContainingAll("offset " + offset + " of", "owned by clumsy");
          assertThat(pool.stats().liveBuffers()).isZero();
        }
      }
    }
  }

  @Test
  void freedMemoryReadsAsNaN() {
    try (MemoryPool pool = debugging(Host.memory()).build()) {
      MemorySegment stale;
      try (MemoryBuffer buffer = stamped(pool.allocate(1000), 0)) {
        stale = buffer.unsafeSegment();
      }
      assertThat(stale.toArray(JAVA_BYTE)).containsOnly(-1);
      assertThat(stale.get(ValueLayout.JAVA_FLOAT, 0)).isNaN();
    }
  }

  @Test
  void aKernelsOverrunIsFoundAfterItsFenceAndItsBufferIsNotPoisonedBefore() {
    FakeMemory device = FakeMemory.blocks();
    FakeQueue queue = new FakeQueue();
    try (MemoryPool pool = debugging(device).sampleStacks(1).build();
        Allocator onQueue = pool.on(queue)) {
      byte[] read = new byte[100];
      try (MemoryBuffer buffer = stamped(onQueue.allocate(100), 3)) {
        Block block = buffer.block();
        long offset = buffer.offset();
        queue.submit(() -> device.download(block, offset, MemorySegment.ofArray(read), null));
        device.fill(block, offset, 101, (byte) 1, queue);
      }
      onQueue.allocate(100).close();
      pool.trim();
      assertThat(log.about("guard")).isEmpty();
      queue.finish();
      pool.trim();
      assertThat(read).containsOnly(3);
      Throwable breach = log.about("guard").getFirst().getThrown();
      assertThat(breach).hasMessageContaining("offset 100 of a buffer of 100 bytes");
      assertThat(Arrays.toString(breach.getCause().getStackTrace())).contains("aKernelsOverrun");
      assertThat(pool.stats().heldBytes()).isZero();
    }
  }

  @ParameterizedTest
  @MethodSource("strategies")
  void properUseRaisesNoAlarmAndKeepsItsFigures(Strategy strategy) {
    for (MemoryResource memory : List.of(Host.memory(), FakeMemory.blocks().withoutAddresses())) {
      try (MemoryPool pool =
          debugging(memory).strategy(strategy).sampleStacks(3).limit(32 * MIB).build()) {
        new RandomUse(pool, 1, 256 * KIB).run(1000).closeAll();
      }
    }
    assertThat(log.about("guard")).isEmpty();
  }

  @Test
  void aStoreSpillsFromAGuardedPool(@TempDir Path folder) {
    try (MemoryPool pool = debugging(FakeMemory.blocks()).limit(MIB).build();
        SpillStore store = SpillStore.builder().tier(pool).disk(folder, GIB).build()) {
      List<Spillable> all = new ArrayList<>();
      for (int index = 0; index < 30; index++) {
        all.add(store.allocate(index % 7 == 6 ? 512 * KIB : 64 * KIB));
        try (Lease lease = all.getLast().write()) {
          lease.buffer().fill((byte) index);
        }
      }
      for (int index = 0; index < all.size(); index++) {
        try (Spillable data = all.get(index);
            Lease lease = data.read()) {
          Stamps.check(lease.buffer(), index);
        }
      }
    }
  }

  private static MemoryPool.Builder debugging(MemoryResource memory) {
    return MemoryPool.builder(memory).debug(true);
  }

  private static MemorySegment rawByte(long address) {
    return MemorySegment.ofAddress(address).reinterpret(1);
  }
}
