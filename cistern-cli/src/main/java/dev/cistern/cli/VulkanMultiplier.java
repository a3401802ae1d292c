package dev.cistern.cli;

import dev.cistern.spill.Access;
import dev.cistern.spill.Leases;
import dev.cistern.vulkan.Vulkan;
import dev.cistern.vulkan.VulkanDevice;
import dev.cistern.vulkan.VulkanQueue;
import dev.cistern.vulkan.VulkanRange;
import dev.cistern.vulkan.internal.Shader;
import java.util.List;
import java.util.stream.IntStream;

/// Multiplies tiles in a compute shader. Leases on its queue keep the order.
final class VulkanMultiplier implements Multiplier {
  /// The part of the sums that one invocation of the shader works out.
  private static final int ROWS_AT_ONCE = 16;

  private static final int COLUMNS_AT_ONCE = 4;

  private final VulkanQueue queue;
  private final Shader shader;

  VulkanMultiplier(VulkanDevice device) {
    queue = device.queue();
    shader = Shaders.load(device, "add_product.comp", 3);
  }

  @Override
  public Access adapt(Access access) {
    return access.on(queue);
  }

  @Override
  public void addProduct(Leases tiles, int depth, int columns) {
    List<VulkanRange> ranges =
        IntStream.range(0, 3).mapToObj(tile -> Vulkan.rangeOf(tiles.get(tile).buffer())).toList();
    int rows = Math.toIntExact(ranges.getLast().byteSize() / Float.BYTES / columns);
    int quads = columns / COLUMNS_AT_ONCE;
    long invocations = (long) Math.ceilDiv(rows, ROWS_AT_ONCE) * quads;
    shader.dispatch(Shaders.groupsFor(invocations), ranges, rows, depth, quads);
  }

  @Override
  public void close() {
    shader.close();
  }
}
