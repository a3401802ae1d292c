package dev.cistern.vulkan;

import static org.lwjgl.vulkan.VK10.VK_BUFFER_USAGE_INDEX_BUFFER_BIT;
import static org.lwjgl.vulkan.VK10.VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT;
import static org.lwjgl.vulkan.VK10.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
import static org.lwjgl.vulkan.VK10.VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT;
import static org.lwjgl.vulkan.VK10.VK_BUFFER_USAGE_TRANSFER_DST_BIT;
import static org.lwjgl.vulkan.VK10.VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
import static org.lwjgl.vulkan.VK10.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;
import static org.lwjgl.vulkan.VK10.VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT;
import static org.lwjgl.vulkan.VK10.VK_BUFFER_USAGE_VERTEX_BUFFER_BIT;
import static org.lwjgl.vulkan.VK10.VK_ERROR_OUT_OF_HOST_MEMORY;
import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
import static org.lwjgl.vulkan.VK12.VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;

import dev.cistern.internal.Bytes;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/// A memory type, and the `VkBuffer` that spans each of its blocks.
///
/// @param usageFlags all that such a buffer can be used for, or 0 if there can be none
/// @param byteAlignment what every buffer that is cut from a block is aligned and rounded to
/// @param slackBytes what the driver adds to the size of such a buffer
/// @param unitBytes what the driver rounds that to
record MemoryType(
    int index,
    int flags,
    int heap,
    int usageFlags,
    long byteAlignment,
    long slackBytes,
    long unitBytes) {
  static final int TRANSFERS = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;

  /// Types with any other flag are protected, lazy, slow or tied to a feature.
  private static final int PLAIN_FLAGS =
      VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
          | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT
          | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
          | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

  /// If a type allows only some usages together, the earlier ones here win.
  private static final List<Integer> USAGES =
      List.of(
          TRANSFERS,
          VK_BUFFER_USAGE_STORAGE_BUFFER_BIT,
          VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT,
          VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT,
          VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT,
          VK_BUFFER_USAGE_VERTEX_BUFFER_BIT,
          VK_BUFFER_USAGE_INDEX_BUFFER_BIT,
          VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT,
          VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT);

  /// A multiple of any alignment that a driver asks of a buffer.
  private static final long PROBE_BYTES = 1L << 20;

  private static final long LEAST_ALIGNMENT = 256;

  /// Returns the types that Cistern uses. What a buffer needs depends only on its usage, so a few
  /// that are made now answer for every later one.
  static List<MemoryType> probe(Driver driver) {
    Map<Integer, Driver.Needs> probes = new HashMap<>();
    List<MemoryType> types = new ArrayList<>();
    for (int index = 0; index < driver.facts().types().size(); index++) {
      if ((driver.facts().types().get(index).flags() & ~PLAIN_FLAGS) == 0) {
        types.add(probe(driver, index, probes));
      }
    }
    return types;
  }

  boolean has(int flag) {
    return (flags & flag) != 0;
  }

  /// Returns the size of the `VkBuffer` of a block.
  long bufferBytes(long byteSize) {
    return Bytes.alignUp(byteSize, byteAlignment);
  }

  /// Returns the size of the memory of a block.
  long allocationBytes(long byteSize) {
    return Bytes.alignUp(bufferBytes(byteSize) + slackBytes, unitBytes);
  }

  /// Returns the largest block whose memory is at most `allocationBytes`.
  long largestBlockIn(long allocationBytes) {
    return ((allocationBytes & -unitBytes) - slackBytes) & -byteAlignment;
  }

  private static MemoryType probe(Driver driver, int index, Map<Integer, Driver.Needs> probes) {
    Driver.Type type = driver.facts().types().get(index);
    Driver.Limits limits = driver.facts().limits();
    int usageFlags = 0;
    Driver.Needs needs = new Driver.Needs(PROBE_BYTES, 1, 0, false, false);
    for (int usage : USAGES) {
      if (usage != VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT || driver.facts().hasAddresses()) {
        Driver.Needs wider =
            probes.computeIfAbsent(usageFlags | usage | TRANSFERS, flags -> needsOf(driver, flags));
        if ((wider.typeMask() & (1 << index)) != 0) {
          usageFlags |= usage;
          needs = wider;
        }
      }
    }
    long alignment =
        Math.max(LEAST_ALIGNMENT, Math.max(limits.offsetAlignment(), limits.atomBytes()));
    return new MemoryType(
        index,
        type.flags(),
        type.heap(),
        usageFlags,
        alignment,
        needs.byteSize() - PROBE_BYTES,
        needs.byteAlignment());
  }

  private static Driver.Needs needsOf(Driver driver, int usageFlags) {
    long buffer = driver.createBuffer(PROBE_BYTES, usageFlags);
    if (buffer == 0) {
      throw VulkanException.of(VK_ERROR_OUT_OF_HOST_MEMORY, "vkCreateBuffer");
    }
    try {
      return driver.needsOf(Driver.Target.buffer(buffer));
    } finally {
      driver.destroyBuffer(buffer);
    }
  }
}
