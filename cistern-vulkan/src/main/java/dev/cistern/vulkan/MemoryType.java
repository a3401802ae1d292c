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
/// @param usageFlags every usage that the spanning buffer has, or 0 if this type allows no buffers
/// @param byteAlignment the alignment and size granularity of the buffers that are cut from a block
/// @param paddingBytes what the driver adds to the spanning buffer's size in its requirements
/// @param granularityBytes the multiple to which the driver rounds the padded size
record MemoryType(
    int index,
    int flags,
    int heap,
    int usageFlags,
    long byteAlignment,
    long paddingBytes,
    long granularityBytes) {
  static final int TRANSFER_USAGE =
      VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;

  /// Cistern skips types with any other flag: they are protected, lazily allocated, slow, or need a
  /// device feature.
  private static final int SUPPORTED_FLAGS =
      VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
          | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT
          | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
          | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

  /// In order of priority: if a type cannot have all these usages together, it keeps the earlier
  /// ones.
  private static final List<Integer> USAGES =
      List.of(
          TRANSFER_USAGE,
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

  private static final long MIN_ALIGNMENT_BYTES = 256;

  /// Returns the types that Cistern uses. A buffer's memory requirements depend only on its usage,
  /// so a few probe buffers give the requirements of every later buffer.
  static List<MemoryType> probe(Driver driver) {
    Map<Integer, Driver.Requirements> probes = new HashMap<>();
    List<MemoryType> types = new ArrayList<>();
    for (int index = 0; index < driver.properties().types().size(); index++) {
      if ((driver.properties().types().get(index).flags() & ~SUPPORTED_FLAGS) == 0) {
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
    return Bytes.alignUp(bufferBytes(byteSize) + paddingBytes, granularityBytes);
  }

  /// Returns the largest block whose memory is at most `allocationBytes`.
  long largestBlockIn(long allocationBytes) {
    return ((allocationBytes & -granularityBytes) - paddingBytes) & -byteAlignment;
  }

  private static MemoryType probe(
      Driver driver, int index, Map<Integer, Driver.Requirements> probes) {
    Driver.Type type = driver.properties().types().get(index);
    Driver.Limits limits = driver.properties().limits();
    int usageFlags = 0;
    Driver.Requirements requirements = new Driver.Requirements(PROBE_BYTES, 1, 0, false, false);
    for (int usage : USAGES) {
      if (usage != VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
          || driver.properties().hasAddresses()) {
        Driver.Requirements wider =
            probes.computeIfAbsent(
                usageFlags | usage | TRANSFER_USAGE, flags -> requirementsOf(driver, flags));
        if ((wider.typeMask() & (1 << index)) != 0) {
          usageFlags |= usage;
          requirements = wider;
        }
      }
    }
    long alignment =
        Math.max(MIN_ALIGNMENT_BYTES, Math.max(limits.offsetAlignment(), limits.atomBytes()));
    return new MemoryType(
        index,
        type.flags(),
        type.heap(),
        usageFlags,
        alignment,
        requirements.byteSize() - PROBE_BYTES,
        requirements.byteAlignment());
  }

  private static Driver.Requirements requirementsOf(Driver driver, int usageFlags) {
    long buffer = driver.createBuffer(PROBE_BYTES, usageFlags);
    if (buffer == 0) {
      throw VulkanException.of(VK_ERROR_OUT_OF_HOST_MEMORY, "vkCreateBuffer");
    }
    try {
      return driver.requirementsOf(Driver.BindTarget.buffer(buffer));
    } finally {
      driver.destroyBuffer(buffer);
    }
  }
}
