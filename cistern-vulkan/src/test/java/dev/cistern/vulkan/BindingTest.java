package dev.cistern.vulkan;

import static dev.cistern.testing.Sizes.KIB;
import static dev.cistern.testing.Sizes.MIB;
import static dev.cistern.testing.Stamps.stamped;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.Request;
import dev.cistern.pool.MemoryPool;
import dev.cistern.testing.Stamps;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

final class BindingTest extends OnFakeGpu {
  private static final int ANY_TYPE = -1;

  @Test
  void anImageSharesNoUnitOfGranularityWithAnything() {
    record Span(long memory, long firstUnit, long lastUnit, boolean isImage) {}
    List<Span> spans = new ArrayList<>();
    List<MemoryBuffer> live = new ArrayList<>();
    Random random = new Random(1);
    for (int step = 0; step < 600; step++) {
      long byteSize = random.nextLong(1, 200_000);
      var requirements =
          new Driver.Requirements(
              byteSize, 1L << random.nextInt(19), 1 << FakeGpu.VIDEO, false, false);
      int kind = random.nextInt(3);
      MemoryBuffer buffer =
          keep(
              switch (kind) {
                case 0 -> allocator().bindImage(gpu.newTarget(requirements), DEVICE_ONLY);
                case 1 -> allocator().bindBuffer(gpu.newTarget(requirements), DEVICE_ONLY);
                default -> allocator().allocate(byteSize, DEVICE_ONLY);
              });
      VulkanRange range = Vulkan.rangeOf(buffer);
      Span span =
          new Span(
              range.memory(),
              range.offset() / FakeGpu.GRANULARITY_BYTES,
              (range.offset() + byteSize - 1) / FakeGpu.GRANULARITY_BYTES,
              kind == 0);
      assertThat(spans)
          .noneMatch(
              other ->
                  (span.isImage || other.isImage)
                      && other.memory == span.memory
                      && other.firstUnit <= span.lastUnit
                      && span.firstUnit <= other.lastUnit);
      spans.add(span);
      live.add(buffer);
      if (random.nextInt(3) == 0) {
        int victim = random.nextInt(live.size());
        live.remove(victim).close();
        spans.remove(victim);
      }
    }
    assertThat(gpu.allocations()).isLessThan(40);
  }

  @Test
  void aResourceStaysWithinItsOwnTypesEvenIfNoBufferCanBeThere() {
    long image =
        gpu.newTarget(new Driver.Requirements(1000, 1024, 1 << FakeGpu.IMAGES_ONLY, false, false));
    MemoryBuffer memory = keep(allocator().bindImage(image, DEVICE_ONLY));
    assertThat(gpu.bindingOf(image).memory().type).isEqualTo(FakeGpu.IMAGES_ONLY);
    assertThatExceptionOfType(UnsupportedOperationException.class)
        .isThrownBy(() -> memory.fill((byte) 0))
        .withMessageContaining("no VkBuffer");
  }

  @ParameterizedTest
  @CsvSource({
    "1000, false, false, false, false",
    "1000, true, false, false, true",
    "1000, true, true, false, true",
    "1000, false, false, true, true",
    "1000000001, false, false, false, true"
  })
  void memoryIsDedicatedWhenTheDriverOrTheUserOrTheSizeAsks(
      long byteSize, boolean prefers, boolean requires, boolean isAsked, boolean isDedicated) {
    long image =
        gpu.newTarget(new Driver.Requirements(byteSize, 1024, ANY_TYPE, prefers, requires));
    Request options = Request.of(0).ownedBy("texture");
    keep(allocator().bindImage(image, DEVICE_ONLY, isAsked ? options.dedicated() : options));
    assertThat(gpu.bindingOf(image).memory().dedicatedTo)
        .isEqualTo(isDedicated ? new Driver.BindTarget(image, true) : null);
  }

  @Test
  void aMerePreferenceGivesWayWhenAllocationsRunOut() {
    gpu.maxAllocations = OWN_ALLOCATIONS + 1;
    long memory = Vulkan.rangeOf(keep(allocator().allocate(100, DEVICE_ONLY))).memory();
    int video = 1 << FakeGpu.VIDEO;
    long prefers = gpu.newTarget(new Driver.Requirements(1000, 256, video, true, false));
    long requires = gpu.newTarget(new Driver.Requirements(1000, 256, video, true, true));
    assertThat(Vulkan.rangeOf(keep(allocator().bindBuffer(prefers, DEVICE_ONLY))).memory())
        .isEqualTo(memory);
    assertThrows(
        MemoryExhaustedException.class, () -> allocator().bindBuffer(requires, DEVICE_ONLY));
  }

  @Test
  void dedicatedMemoryThatEndsWithinAnAtomCanBeLeased() {
    long buffer = gpu.newTarget(new Driver.Requirements(1001, 4, ANY_TYPE, true, true));
    Stamps.check(stamped(keep(allocator().bindBuffer(buffer, DOWNLOAD)), 7), 7);
    assertThat(gpu.bindingOf(buffer).memory().onDevice().get(JAVA_BYTE, 1000)).isEqualTo((byte) 7);
  }

  @Test
  void aBindThatFailsOrIsBadlyAskedHoldsNothing() {
    long buffer = gpu.newTarget(new Driver.Requirements(1000, 256, ANY_TYPE, false, false));
    assertThatIllegalArgumentException().isThrownBy(() -> allocator().bindBuffer(0, UPLOAD));
    for (Request options : List.of(Request.of(1), Request.of(0).zeroed())) {
      assertThatIllegalArgumentException()
          .isThrownBy(() -> allocator().bindBuffer(buffer, UPLOAD, options));
    }
    gpu.failing.add("bind");
    assertThrows(VulkanException.class, () -> allocator().bindBuffer(buffer, UPLOAD));
    assertThat(allocator().stats().liveBuffers()).isZero();
  }

  @Test
  void aStackedPoolAlignsWithinTheDevicesMemory() {
    try (MemoryPool lower = MemoryPool.builder(device().memory(DOWNLOAD)).build();
        MemoryBuffer first = lower.allocate(Request.of(300).aligned(512));
        MemoryPool upper = MemoryPool.builder(lower.asResource()).limit(4 * MIB).build();
        MemoryBuffer buffer = upper.allocate(Request.of(100).aligned(64 * KIB))) {
      VulkanRange range = Vulkan.rangeOf(stamped(buffer, 9));
      assertThat(range.memory()).isEqualTo(Vulkan.rangeOf(first).memory());
      assertThat(range.offset()).isEqualTo(64 * KIB);
      assertThat(gpu.allocation(range.memory()).onDevice().get(JAVA_BYTE, range.offset()))
          .isEqualTo((byte) 9);
    }
  }
}
