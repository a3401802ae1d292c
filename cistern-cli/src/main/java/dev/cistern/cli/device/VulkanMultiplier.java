package dev.cistern.cli.device;

import dev.cistern.spill.Access;
import dev.cistern.spill.Leases;
import dev.cistern.vulkan.Vulkan;
import dev.cistern.vulkan.VulkanDevice;
import dev.cistern.vulkan.VulkanQueue;
import dev.cistern.vulkan.VulkanRange;
import java.util.List;
import java.util.stream.IntStream;

/// Multiplies tiles in a compute shader. The tiles are leased on the shader's queue, which orders
/// the work.
final class VulkanMultiplier implements Multiplier {
  /// The block of sums that one invocation of the shader computes.
  private static final int ROWS_PER_INVOCATION = 16;

  private static final int COLUMNS_PER_INVOCATION = 4;

  private final VulkanQueue queue;
  private final Shader shader;

  VulkanMultiplier(VulkanDevice device) {
    queue = device.queue();
    shader = Shaders.load(device, "add_product.comp", 3);
  }

  @Override
  public Access onQueue(Access access) {
    return access.on(queue);
  }

  @Override
  public void addProduct(Leases tiles, int depth, int columns) {
    List<VulkanRange> ranges =
        IntStream.range(0, 3).mapToObj(tile -> Vulkan.rangeOf(tiles.get(tile).buffer())).toList();
    int rows = Math.toIntExact(ranges.getLast().byteSize() / Float.BYTES / columns);
    int quads = columns / COLUMNS_PER_INVOCATION;
    long invocations = (long) Math.ceilDiv(rows, ROWS_PER_INVOCATION) * quads;
    shader.dispatch(Shaders.groupsFor(invocations), ranges, rows, depth, quads);
  }

  @Override
  public void close() {
    shader.close();
  }
}
