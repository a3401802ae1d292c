package dev.cistern.vulkan;

import static dev.cistern.testing.Sizes.GIB;
import static dev.cistern.testing.Sizes.MIB;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.Allocator;
import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import dev.cistern.Request;
import dev.cistern.host.Host;
import dev.cistern.pool.MemoryPool;
import dev.cistern.spi.DeviceQueue;
import dev.cistern.spi.MemoryResource;
import dev.cistern.spill.SpillStore;
import dev.cistern.spill.Spillable;
import dev.cistern.testing.Stamps;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Fills, copies and spills between every two kinds of memory. */
final class TransferTest {
  abstract static class Cases {
    abstract VulkanDevice device();

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    final void transfersOfAnySizeAtAnyOffsetAgreeWithAModel(boolean isQueued) {
      int byteSize = 5 << 20;
      Random random = new Random(1);
      DeviceQueue queue = device().queue();
      try (VulkanAllocator allocator = VulkanAllocator.builder(device()).build();
          MemoryPool host = MemoryPool.builder(Host.memory()).build()) {
        List<MemoryBuffer> buffers = new ArrayList<>();
        Request zeroed = Request.of(byteSize).zeroed();
        Stream.of(Visibility.values())
            .forEach(visibility -> buffers.add(allocator.allocate(zeroed, Purpose.of(visibility))));
        buffers.add(host.allocate(zeroed));
        byte[][] model = new byte[buffers.size()][byteSize];
        for (int step = 0; step < 300; step++) {
          int size = step % 50 == 0 ? byteSize - 9 : random.nextInt(step % 2 == 0 ? 10 : 5000);
          int to = random.nextInt(buffers.size());
          int at = random.nextInt(Math.min(6000, byteSize - size));
          int from = (to + 1 + random.nextInt(buffers.size() - 1)) % buffers.size();
          try (MemoryBuffer target = buffers.get(to).slice(at, size);
              MemoryBuffer source = buffers.get(from).slice(3, size)) {
            byte[] bytes = Arrays.copyOfRange(model[from], 3, 3 + size);
            change(random, source, target, bytes, isQueued ? queue : null);
            System.arraycopy(bytes, 0, model[to], at, size);
          }
        }
        for (int index = 0; index < buffers.size(); index++) {
          try (MemoryBuffer buffer = buffers.get(index)) {
            assertThat(Arrays.mismatch(Stamps.bytesOf(buffer), model[index])).isEqualTo(-1);
          }
        }
      }
    }

    @ParameterizedTest
    @EnumSource(names = {"DEVICE_ONLY", "DOWNLOAD"})
    final void aStoreSpillsToMakeAHoleAndLosesNothing(Visibility first, @TempDir Path folder) {
      try (VulkanAllocator allocator = VulkanAllocator.builder(device()).limit(4 * MIB).build();
          Allocator tier = allocator.child("tier", Long.MAX_VALUE, Purpose.of(first));
          MemoryPool lower =
              MemoryPool.builder(device().memory(Purpose.of(Visibility.HOST_ONLY)))
                  .limit(2 * MIB)
                  .build();
          SpillStore store =
              SpillStore.builder().tier(tier).tier(lower).disk(folder, GIB).build()) {
        Random random = new Random(1);
        List<Spillable> all = new ArrayList<>();
        for (int index = 0; index < 80; index++) {
          all.add(store.allocate(index % 10 == 9 ? 3 * MIB : 1 + random.nextInt(300_000)));
          try (Lease lease = all.getLast().write(tier)) {
            lease.buffer().fill((byte) index);
          }
          all.get(random.nextInt(all.size())).read(tier).close();
        }
        for (int index = 0; index < all.size(); index++) {
          try (Spillable data = all.get(index);
              Lease lease =
                  data.read(lower.stats().limitBytes() > data.byteSize() ? lower : tier)) {
            Stamps.check(lease.buffer(), index);
            if (lease.buffer().resource().isHostAccessible()) {
              assertThat(lease.segment().get(JAVA_BYTE, 0)).isEqualTo((byte) index);
            }
          }
        }
        assertThat(allocator.stats().peakHeldBytes()).isLessThanOrEqualTo(4 * MIB);
      }
    }

    @Test
    final void aStoreEvictsNeighboursRatherThanEverything(@TempDir Path folder) {
      MemoryResource memory = device().memory(Purpose.of(Visibility.DEVICE_ONLY));
      try (MemoryPool pool = MemoryPool.builder(memory).limit(32 * MIB).preallocate().build();
          SpillStore store = SpillStore.builder().tier(pool).disk(folder, GIB).build()) {
        List<Spillable> all =
            new ArrayList<>(Stream.generate(() -> store.allocate(2 * MIB)).limit(16).toList());
        // The oldest are now every other one, so going by age alone would leave no hole.
        IntStream.range(0, 16).forEach(index -> all.get(index / 8 + index % 8 * 2).write().close());
        all.add(store.allocate(6 * MIB));
        assertThat(pool.stats().liveBytes()).isEqualTo(32 * MIB);
        all.forEach(Spillable::close);
      }
    }

    /** Changes the target in some way. `bytes` come as the source's, and leave as the target's. */
    private static void change(
        Random random, MemoryBuffer source, MemoryBuffer target, byte[] bytes, DeviceQueue queue) {
      switch (random.nextInt(3)) {
        case 0 -> {
          byte value = (byte) random.nextInt();
          Arrays.fill(bytes, value);
          either(queue, () -> target.fill(value), () -> target.fill(value, queue));
        }
        case 1 -> {
          random.nextBytes(bytes);
          MemorySegment fresh = MemorySegment.ofArray(bytes);
          either(queue, () -> target.copyFrom(fresh), () -> target.copyFrom(fresh, queue));
        }
        default -> either(queue, () -> source.copyTo(target), () -> source.copyTo(target, queue));
      }
    }

    private static void either(DeviceQueue queue, Runnable atOnce, Runnable queued) {
      (queue == null ? atOnce : queued).run();
    }
  }

  @Nested
  final class OnTheRealDriver extends Cases {
    @RegisterExtension static final RealDriver DRIVER = RealDriver.watched();

    @Override
    VulkanDevice device() {
      return DRIVER.device();
    }
  }

  @Nested
  final class OnADiscreteGpu extends Cases {
    private final VulkanDevice device = new FakeGpu().open();

    @Override
    VulkanDevice device() {
      return device;
    }

    @AfterEach
    void everythingGoesBack() {
      device.close();
    }
  }
}
