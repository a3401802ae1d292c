package dev.cistern.cli;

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
import dev.cistern.vulkan.internal.Shader;
import java.util.List;

/// Has a shader write and check stamps like the host's, in words of 4 bytes. A check waits for it,
/// so a buffer may then be closed.
final class VulkanStamper implements Stamper {
  /// The longest range that every device allows in a descriptor.
  private static final long PART_BYTES = 1L << 27;

  private static final int NONE_CHANGED = -1;

  private final Shader shader;
  private final MemoryPool answers;
  private final MemoryBuffer answer;

  VulkanStamper(VulkanDevice device) {
    shader = Shaders.load(device, "stamp.comp", 2);
    answers = MemoryPool.builder(device.memory(Purpose.of(Visibility.DOWNLOAD))).build();
    answer = answers.allocate(Integer.BYTES);
  }

  @Override
  public void write(MemoryBuffer buffer, long serial) {
    for (long offset = 0; offset < buffer.byteSize(); offset += PART_BYTES) {
      dispatch(buffer, offset, serial, false);
    }
  }

  @Override
  public long changed(MemoryBuffer buffer, long serial) {
    for (long offset = 0; offset < buffer.byteSize(); offset += PART_BYTES) {
      answer.fill((byte) NONE_CHANGED);
      dispatch(buffer, offset, serial, true).await();
      try (Lease lease = answer.lease()) {
        int changed = lease.segment().get(JAVA_INT, 0);
        if (changed != NONE_CHANGED) {
          return offset + changed;
        }
      }
    }
    return Stamps.INTACT;
  }

  @Override
  public void close() {
    try (answers;
        answer) {
      shader.close();
    }
  }

  private Fence dispatch(MemoryBuffer buffer, long offset, long serial, boolean checks) {
    try (MemoryBuffer part =
        buffer.slice(offset, Math.min(PART_BYTES, buffer.byteSize() - offset))) {
      VulkanRange range = Vulkan.rangeOf(part);
      return shader.dispatch(
          // Both ends, and one more if the part starts within a page.
          Shaders.groupsFor(range.byteSize() / Stamps.STRIDE_BYTES + 3),
          List.of(range, Vulkan.rangeOf(answer)),
          (int) (range.offset() % Stamps.STRIDE_BYTES / Integer.BYTES),
          (int) (serial + 1 + offset),
          checks ? 1 : 0);
    }
  }
}
