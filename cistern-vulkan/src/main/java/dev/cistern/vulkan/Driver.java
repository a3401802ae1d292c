package dev.cistern.vulkan;

import java.util.List;
import org.jspecify.annotations.Nullable;
import org.lwjgl.vulkan.VkDevice;

/// All that Cistern asks of one `VkDevice`. Handles are Vulkan's, and 0 is none. Thread-safe, but
/// each handle is under Vulkan's rules. Any method may throw [VulkanException].
interface Driver extends AutoCloseable {
  /// A `VkMemoryType`.
  record Type(int flags, int heap) {}

  /// The limits that bear on memory.
  ///
  /// @param offsetAlignment what the offset of any descriptor must be a multiple of
  /// @param granularityBytes `bufferImageGranularity`
  /// @param atomBytes `nonCoherentAtomSize`
  record Limits(
      long mostAllocations,
      long largestAllocationBytes,
      long offsetAlignment,
      long granularityBytes,
      long atomBytes) {}

  record Facts(
      String name, List<Type> types, List<Long> heapBytes, Limits limits, boolean hasAddresses) {}

  /// What `VK_EXT_memory_budget` says of a heap. Both are unsigned, and some drivers get them
  /// wrong.
  record Room(long budgetBytes, long usedBytes) {}

  /// A `VkBuffer` or a `VkImage`.
  record Target(long handle, boolean isImage) {
    static Target buffer(long handle) {
      return new Target(handle, false);
    }
  }

  record Needs(
      long byteSize,
      long byteAlignment,
      int typeMask,
      boolean prefersDedicated,
      boolean requiresDedicated) {}

  /// A `VkFence`, or a value of a timeline `VkSemaphore`.
  record Point(long handle, boolean isTimeline, long value) {}

  Facts facts();

  List<Lane> lanes();

  VkDevice device();

  /// Returns null without the extension.
  @Nullable Room roomIn(int heap);

  /// Returns 0 if there is no room.
  long allocateMemory(int type, long byteSize, @Nullable Target dedicatedTo);

  void freeMemory(long memory);

  /// Returns 0 if there is no room.
  long createBuffer(long byteSize, int usageFlags);

  void destroyBuffer(long buffer);

  Needs needsOf(Target target);

  void bind(Target target, long memory, long offset);

  long deviceAddressOf(long buffer);

  /// Maps all of the memory, once at a time.
  long map(long memory);

  void unmap(long memory);

  void flush(long memory, long offset, long byteSize);

  void invalidate(long memory, long offset, long byteSize);

  /// Tells whether a point is reached within the time.
  boolean reaches(Point point, long nanos);

  /// Waits for the lanes, and destroys all that is Cistern's own.
  @Override
  void close();
}
