package dev.cistern.vulkan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.MemoryBuffer;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;

/** Tests on a {@link FakeGpu}. Each ends by showing that everything went back to the driver. */
abstract class OnFakeGpu {
  static final Purpose DEVICE_ONLY = Purpose.of(Visibility.DEVICE_ONLY);
  static final Purpose UPLOAD = Purpose.of(Visibility.UPLOAD);
  static final Purpose DOWNLOAD = Purpose.of(Visibility.DOWNLOAD);

  /** One for each queue, for staging. */
  static final int OWN_ALLOCATIONS = 2;

  final FakeGpu gpu = new FakeGpu();

  private final List<MemoryBuffer> kept = new ArrayList<>();
  private VulkanDevice device;
  private VulkanAllocator allocator;

  VulkanDevice device() {
    device = device != null ? device : gpu.open();
    return device;
  }

  VulkanAllocator allocator() {
    allocator = allocator != null ? allocator : VulkanAllocator.builder(device()).build();
    return allocator;
  }

  /** Returns a buffer that is closed after the test. */
  MemoryBuffer keep(MemoryBuffer buffer) {
    kept.add(buffer);
    return buffer;
  }

  void closeKept() {
    kept.stream().filter(MemoryBuffer::isOpen).forEach(MemoryBuffer::close);
  }

  static int typeOf(MemoryBuffer buffer) {
    return Vulkan.rangeOf(buffer).memoryType();
  }

  @AfterEach
  final void everythingGoesBack() {
    gpu.queues.forEach(queue -> queue.isStalled = false);
    closeKept();
    if (allocator != null) {
      allocator.close();
    }
    if (device != null) {
      device.close();
      assertThat(gpu.isClosed()).isTrue();
    }
  }
}
