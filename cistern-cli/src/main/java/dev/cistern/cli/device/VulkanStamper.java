package dev.cistern.cli.device;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import dev.cistern.pool.MemoryPool;
import dev.cistern.spi.Fence;
import dev.cistern.vulkan.Purpose;
import dev.cistern.vulkan.Visibility;
import dev.cistern.vulkan.Vulkan;
import dev.cistern.vulkan.VulkanDevice;
import dev.cistern.vulkan.VulkanRange;
import java.util.List;

/// Writes and checks stamps in a compute shader, like the host's but in words of 4 bytes. A check
/// waits for the shader, so the buffer may be closed right after it.
final class VulkanStamper implements Stamper {
  /// The longest range that every device allows in a descriptor.
  private static final long MAX_RANGE_BYTES = 1L << 27;

  private static final int NO_CORRUPTION = -1;

  private final Shader shader;
  private final MemoryPool resultPool;
  private final MemoryBuffer result;

  VulkanStamper(VulkanDevice device) {
    shader = Shaders.load(device, "stamp.comp", 2);
    resultPool = MemoryPool.builder(device.memory(Purpose.of(Visibility.DOWNLOAD))).build();
    result = resultPool.allocate(Integer.BYTES);
  }

  @Override
  public void write(MemoryBuffer buffer, long serial) {
    for (long offset = 0; offset < buffer.byteSize(); offset += MAX_RANGE_BYTES) {
      dispatch(buffer, offset, serial, false);
    }
  }

  @Override
  public long findCorruption(MemoryBuffer buffer, long serial) {
    for (long offset = 0; offset < buffer.byteSize(); offset += MAX_RANGE_BYTES) {
      result.fill((byte) NO_CORRUPTION);
      dispatch(buffer, offset, serial, true).await();
      try (Lease lease = result.lease()) {
        int corruptOffset = lease.segment().get(JAVA_INT, 0);
        if (corruptOffset != NO_CORRUPTION) {
          return offset + corruptOffset;
        }
      }
    }
    return Stamps.INTACT;
  }

  @Override
  public void close() {
    try (resultPool;
        result) {
      shader.close();
    }
  }

  private Fence dispatch(MemoryBuffer buffer, long offset, long serial, boolean isCheck) {
    try (MemoryBuffer part =
        buffer.slice(offset, Math.min(MAX_RANGE_BYTES, buffer.byteSize() - offset))) {
      VulkanRange range = Vulkan.rangeOf(part);
      return shader.dispatch(
          // One stamp for each page, one at each end, and one more if the part starts inside a
          // page.
          Shaders.groupsFor(range.byteSize() / Stamps.STRIDE_BYTES + 3),
          List.of(range, Vulkan.rangeOf(result)),
          (int) (range.offset() % Stamps.STRIDE_BYTES / Integer.BYTES),
          (int) (serial + 1 + offset),
          isCheck ? 1 : 0);
    }
  }
}
