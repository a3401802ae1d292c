package dev.cistern.vulkan;

import static dev.cistern.testing.Sizes.MIB;
import static dev.cistern.testing.Stamps.stamped;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static org.lwjgl.vulkan.VK10.VK_ACCESS_TRANSFER_READ_BIT;
import static org.lwjgl.vulkan.VK10.VK_ACCESS_TRANSFER_WRITE_BIT;
import static org.lwjgl.vulkan.VK10.VK_BUFFER_USAGE_TRANSFER_DST_BIT;
import static org.lwjgl.vulkan.VK10.VK_FORMAT_R32_UINT;
import static org.lwjgl.vulkan.VK10.VK_IMAGE_ASPECT_COLOR_BIT;
import static org.lwjgl.vulkan.VK10.VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
import static org.lwjgl.vulkan.VK10.VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
import static org.lwjgl.vulkan.VK10.VK_IMAGE_TYPE_2D;
import static org.lwjgl.vulkan.VK10.VK_IMAGE_USAGE_TRANSFER_DST_BIT;
import static org.lwjgl.vulkan.VK10.VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
import static org.lwjgl.vulkan.VK10.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
import static org.lwjgl.vulkan.VK10.VK_SAMPLE_COUNT_1_BIT;
import static org.lwjgl.vulkan.VK10.vkCmdClearColorImage;
import static org.lwjgl.vulkan.VK10.vkCmdCopyImageToBuffer;
import static org.lwjgl.vulkan.VK10.vkCmdFillBuffer;
import static org.lwjgl.vulkan.VK10.vkCmdPipelineBarrier;
import static org.lwjgl.vulkan.VK10.vkCreateBuffer;
import static org.lwjgl.vulkan.VK10.vkCreateDevice;
import static org.lwjgl.vulkan.VK10.vkCreateFence;
import static org.lwjgl.vulkan.VK10.vkCreateImage;
import static org.lwjgl.vulkan.VK10.vkCreateSemaphore;
import static org.lwjgl.vulkan.VK10.vkDestroyBuffer;
import static org.lwjgl.vulkan.VK10.vkDestroyDevice;
import static org.lwjgl.vulkan.VK10.vkDestroyFence;
import static org.lwjgl.vulkan.VK10.vkDestroyImage;
import static org.lwjgl.vulkan.VK10.vkDestroySemaphore;
import static org.lwjgl.vulkan.VK10.vkDeviceWaitIdle;
import static org.lwjgl.vulkan.VK10.vkGetDeviceQueue;
import static org.lwjgl.vulkan.VK10.vkQueueSubmit;
import static org.lwjgl.vulkan.VK11.VK_API_VERSION_1_1;
import static org.lwjgl.vulkan.VK12.VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
import static org.lwjgl.vulkan.VK12.VK_SEMAPHORE_TYPE_TIMELINE;
import static org.lwjgl.vulkan.VK12.vkSignalSemaphore;

import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.Request;
import dev.cistern.pool.MemoryPool;
import dev.cistern.spi.Fence;
import dev.cistern.spi.MemoryResource;
import dev.cistern.testing.Example;
import dev.cistern.testing.Stamps;
import dev.cistern.testing.Threads;
import java.io.File;
import java.io.IOException;
import java.nio.LongBuffer;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.lwjgl.PointerBuffer;
import org.lwjgl.vulkan.VkBufferCreateInfo;
import org.lwjgl.vulkan.VkBufferImageCopy;
import org.lwjgl.vulkan.VkClearColorValue;
import org.lwjgl.vulkan.VkCommandBuffer;
import org.lwjgl.vulkan.VkDevice;
import org.lwjgl.vulkan.VkDeviceCreateInfo;
import org.lwjgl.vulkan.VkDeviceQueueCreateInfo;
import org.lwjgl.vulkan.VkFenceCreateInfo;
import org.lwjgl.vulkan.VkImageCreateInfo;
import org.lwjgl.vulkan.VkImageMemoryBarrier;
import org.lwjgl.vulkan.VkPhysicalDevice;
import org.lwjgl.vulkan.VkQueue;
import org.lwjgl.vulkan.VkSemaphoreCreateInfo;
import org.lwjgl.vulkan.VkSemaphoreSignalInfo;
import org.lwjgl.vulkan.VkSemaphoreTypeCreateInfo;
import org.lwjgl.vulkan.VkSubmitInfo;

final class RealDriverTest {
  @RegisterExtension static final RealDriver DRIVER = RealDriver.watched();

  private static final Purpose DEVICE_ONLY = Purpose.of(Visibility.DEVICE_ONLY);
  private static final Purpose DOWNLOAD = Purpose.of(Visibility.DOWNLOAD);

  @Test
  void theLayersDoReportAHazard() {
    assumeTrue(DRIVER.isValidated());
    try (VulkanAllocator allocator = VulkanAllocator.builder(DRIVER.device()).build();
        MemoryBuffer buffer = allocator.allocate(256, DEVICE_ONLY)) {
      VulkanRange range = Vulkan.rangeOf(buffer);
      DRIVER
          .device()
          .queue()
          .submit(
              commands -> {
                vkCmdFillBuffer(commands, range.buffer(), range.offset(), 256, 1);
                vkCmdFillBuffer(commands, range.buffer(), range.offset(), 256, 2);
              })
          .await();
    }
    assertThat(DRIVER.takeMessages()).singleElement().asString().contains("HAZARD");
  }

  @Test
  void aRecorderThatThrowsSubmitsNothing() {
    try (VulkanAllocator allocator = VulkanAllocator.builder(DRIVER.device()).build();
        MemoryBuffer buffer = stamped(allocator.allocate(256, DEVICE_ONLY), 1)) {
      VulkanRange range = Vulkan.rangeOf(buffer);
      Consumer<VkCommandBuffer> broken =
          commands -> {
            vkCmdFillBuffer(commands, range.buffer(), range.offset(), 256, 0);
            throw new ArithmeticException();
          };
      assertThrows(ArithmeticException.class, () -> DRIVER.device().queue().submit(broken));
      Stamps.check(buffer, 1);
    }
  }

  @Test
  void aSliceHasTheDeviceAddressOfItsFirstByte() {
    assumeTrue(DRIVER.device().driver.properties().hasAddresses());
    Purpose addressed = DEVICE_ONLY.usageFlags(VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT);
    try (VulkanAllocator allocator = VulkanAllocator.builder(DRIVER.device()).build();
        MemoryBuffer buffer = allocator.allocate(1000, addressed);
        MemoryBuffer slice = buffer.slice(12, 8)) {
      long address = Vulkan.rangeOf(buffer).deviceAddress();
      assertThat(address).isNotZero();
      assertThat(Vulkan.rangeOf(slice).deviceAddress()).isEqualTo(address + 12);
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void theApplicationsBufferAndImageAreBound(boolean isDedicated) {
    VkDevice device = DRIVER.device().vkDevice();
    Request options = isDedicated ? Request.of(0).dedicated() : Request.of(0);
    try (Scratch scratch = Scratch.open();
        VulkanAllocator allocator = VulkanAllocator.builder(DRIVER.device()).build();
        MemoryBuffer neighbour = stamped(allocator.allocate(100, DEVICE_ONLY), 1)) {
      long image = newImage(device, scratch);
      var plain =
          VkBufferCreateInfo.calloc(scratch)
              .sType$Default()
              .size(30 * 30 * 4)
              .usage(VK_BUFFER_USAGE_TRANSFER_DST_BIT);
      long buffer = make(scratch, out -> vkCreateBuffer(device, plain, null, out));
      try (MemoryBuffer ofImage = allocator.bindImage(image, DEVICE_ONLY, options);
          MemoryBuffer ofBuffer = allocator.bindBuffer(buffer, DOWNLOAD, options)) {
        clearAndCopy(image, buffer, scratch);
        assertThat(Arrays.copyOf(Stamps.bytesOf(ofBuffer), 30 * 30 * 4)).containsOnly(9);
        assertThat(ofImage.isDedicated() || !isDedicated).isTrue();
        Stamps.check(neighbour, 1);
      } finally {
        vkDestroyImage(device, image, null);
        vkDestroyBuffer(device, buffer, null);
      }
    }
  }

  @Test
  void aBufferWaitsForATimelineValue() {
    VkDevice device = DRIVER.device().vkDevice();
    try (Scratch scratch = Scratch.open();
        VulkanAllocator allocator = VulkanAllocator.builder(DRIVER.device()).build()) {
      var timeline =
          VkSemaphoreCreateInfo.calloc(scratch)
              .sType$Default()
              .pNext(
                  VkSemaphoreTypeCreateInfo.calloc(scratch)
                      .sType$Default()
                      .semaphoreType(VK_SEMAPHORE_TYPE_TIMELINE));
      long semaphore = make(scratch, out -> vkCreateSemaphore(device, timeline, null, out));
      var raise = VkSemaphoreSignalInfo.calloc(scratch).sType$Default().semaphore(semaphore);
      try (VulkanSignal second = DRIVER.device().signalOfTimeline(semaphore, 2)) {
        try (MemoryBuffer buffer = allocator.allocate(100, DEVICE_ONLY)) {
          buffer.usedOn(second);
        }
        vkSignalSemaphore(device, raise.value(1));
        long trimmedEarly = allocator.trim();
        vkSignalSemaphore(device, raise.value(2));
        assertThat(trimmedEarly).isZero();
        assertThat(allocator.trim()).isPositive();
      }
      vkDestroySemaphore(device, semaphore, null);
    }
  }

  @Test
  void theApplicationsDeviceIsUsedUnderItsLockAndOutlivesCistern() throws Exception {
    try (Scratch scratch = Scratch.open()) {
      VkDevice own = newDevice(scratch);
      PointerBuffer handle = scratch.mallocPointer(1);
      vkGetDeviceQueue(own, 0, 0, handle);
      VkQueue queue = new VkQueue(handle.get(0), own);
      var plain = VkFenceCreateInfo.calloc(scratch).sType$Default();
      long fence = make(scratch, out -> vkCreateFence(own, plain, null, out));
      ReentrantLock lock = new ReentrantLock();
      assertThatIllegalStateException().isThrownBy(Vulkan.borrow(own)::build);

      try (VulkanDevice device = Vulkan.borrow(own).queue(queue, 0, lock).build();
          VulkanAllocator allocator = VulkanAllocator.builder(device).build()) {
        VulkanSignal done = device.signalOfFence(fence);
        MemoryBuffer buffer = allocator.allocate(1001, DEVICE_ONLY);
        assertThatExceptionOfType(UnsupportedOperationException.class)
            .isThrownBy(Vulkan.rangeOf(buffer)::deviceAddress);
        Thread filler = new Thread(() -> buffer.fill((byte) 4));
        lock.lock();
        try {
          filler.start();
          Threads.eventually(() -> lock.hasQueuedThread(filler));
        } finally {
          lock.unlock();
        }
        filler.join();
        Stamps.check(buffer, 4);

        buffer.usedOn(done);
        buffer.close();
        long trimmedEarly = allocator.trim();
        vkQueueSubmit(queue, (VkSubmitInfo.Buffer) null, fence);
        assertThat(trimmedEarly).isZero();
        done.close();
        assertThatIllegalStateException().isThrownBy(done::close);
        vkDestroyFence(own, fence, null);
        assertThat(allocator.trim()).isPositive();
      }
      assertThat(vkDeviceWaitIdle(own)).isZero();
      vkDestroyDevice(own, null);
    }
  }

  @Test
  void theApplicationsOwnMemoryIsPooledAndLeftAsItWas() {
    VulkanDevice device = DRIVER.device();
    VulkanMemory kind = (VulkanMemory) Vulkan.memory(device, DOWNLOAD);
    long own = device.driver.allocateMemory(kind.type.index(), 4 * MIB, null);
    MemoryResource wrapped = Vulkan.wrap(device, own, kind.type.index(), 4 * MIB);
    for (int round = 1; round <= 2; round++) {
      try (MemoryPool pool = MemoryPool.builder(wrapped).build();
          MemoryPool rival = MemoryPool.builder(wrapped).build();
          MemoryBuffer small = stamped(pool.allocate(100), 9);
          MemoryBuffer large = pool.allocate(3 * MIB)) {
        assertThat(Vulkan.rangeOf(large).memory()).isEqualTo(own);
        large.fill((byte) round, device.queue());
        Stamps.check(large, round);
        Stamps.check(small, 9);
        assertThat(pool.tryAllocate(2 * MIB)).isNull();
        assertThat(assertThrows(MemoryExhaustedException.class, () -> rival.allocate(1)))
            .hasMessageContaining("is one block");
        assertThatIllegalStateException().isThrownBy(device::close);
      }
    }
    assertThatIllegalArgumentException().isThrownBy(() -> Vulkan.wrap(device, own, 32, MIB));
    device.driver.freeMemory(own);
  }

  @Test
  void aClosedDevicesQueueThrowsAndItsFencesAreReached() {
    VulkanDevice device = DRIVER.open();
    Fence fence = device.queue().fence();
    VulkanSignal signal = device.signalOfFence(1);
    device.close();
    assertThat(fence.isReached()).isTrue();
    assertThatIllegalStateException().isThrownBy(() -> device.queue().submit(_ -> {}));
    assertThatIllegalStateException().isThrownBy(signal::isFinished);
  }

  @Test
  void devicesAreListedAndAMissingOneIsNamed() {
    List<VulkanDeviceInfo> all = Vulkan.devices();
    assertThat(all.getFirst().name()).isEqualTo(DRIVER.device().name());
    assertThat(all.getFirst().deviceLocalBytes()).isPositive();
    assertThat(assertThrows(VulkanException.class, () -> Vulkan.open(all.size())))
        .hasMessageContaining("There is no vulkan:" + all.size());
    assertThatIllegalArgumentException().isThrownBy(() -> Vulkan.open(-1));
  }

  static Stream<Example> examples() throws IOException {
    return Example.of("vulkan.md").stream();
  }

  @ParameterizedTest
  @MethodSource("examples")
  @Tag("checkout")
  void anExampleCompilesAndRuns(Example example, @TempDir Path folder) throws Exception {
    String modules =
        Stream.concat(
                Stream.of("target/classes", "../cistern-core/target/classes"),
                Stream.of(System.getProperty("java.class.path").split(File.pathSeparator, -1))
                    .filter(jar -> jar.matches(".*lwjgl(-vulkan)?-[0-9.]+(-natives.*)?jar")))
            .collect(Collectors.joining(File.pathSeparator));
    example.compileAndRun("dev.cistern.vulkan", modules, folder);
  }

  private static void clearAndCopy(long image, long buffer, Scratch scratch) {
    int written = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
    int read = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
    var change =
        VkImageMemoryBarrier.calloc(1, scratch)
            .sType$Default()
            .image(image)
            .newLayout(written)
            .dstAccessMask(VK_ACCESS_TRANSFER_WRITE_BIT);
    var all = change.subresourceRange().set(VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1);
    var colour = VkClearColorValue.calloc(scratch).uint32(0, 0x09090909);
    var region = VkBufferImageCopy.calloc(1, scratch);
    region.imageSubresource().set(VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1);
    region.imageExtent().set(30, 30, 1);
    int stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VulkanQueue queue = DRIVER.device().queue();
    queue.submit(
        commands -> {
          vkCmdPipelineBarrier(commands, stages, stages, 0, null, null, change);
          vkCmdClearColorImage(commands, image, written, colour, all);
          change
              .oldLayout(written)
              .newLayout(read)
              .srcAccessMask(VK_ACCESS_TRANSFER_WRITE_BIT)
              .dstAccessMask(VK_ACCESS_TRANSFER_READ_BIT);
          vkCmdPipelineBarrier(commands, stages, stages, 0, null, null, change);
        });
    queue.submit(commands -> vkCmdCopyImageToBuffer(commands, image, read, buffer, region)).await();
  }

  private static long newImage(VkDevice device, Scratch scratch) {
    var shape =
        VkImageCreateInfo.calloc(scratch)
            .sType$Default()
            .imageType(VK_IMAGE_TYPE_2D)
            .format(VK_FORMAT_R32_UINT)
            .mipLevels(1)
            .arrayLayers(1)
            .samples(VK_SAMPLE_COUNT_1_BIT)
            .usage(VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT);
    shape.extent().set(30, 30, 1);
    return make(scratch, out -> vkCreateImage(device, shape, null, out));
  }

  private static VkDevice newDevice(Scratch scratch) {
    VkPhysicalDevice physical = Loader.devicesOf(DRIVER.instance()).getFirst();
    var wanted =
        VkDeviceCreateInfo.calloc(scratch)
            .sType$Default()
            .pQueueCreateInfos(
                VkDeviceQueueCreateInfo.calloc(1, scratch)
                    .sType$Default()
                    .pQueuePriorities(scratch.floats(1)));
    PointerBuffer made = scratch.mallocPointer(1);
    assertThat(vkCreateDevice(physical, wanted, null, made)).isZero();
    return new VkDevice(made.get(0), physical, wanted, VK_API_VERSION_1_1);
  }

  private static long make(Scratch scratch, ToIntFunction<LongBuffer> constructor) {
    LongBuffer out = scratch.mallocLong(1);
    assertThat(constructor.applyAsInt(out)).isZero();
    return out.get(0);
  }
}
