package dev.cistern.vulkan;

import java.util.List;
import org.jspecify.annotations.Nullable;
import org.lwjgl.vulkan.VkDevice;

/// The calls that Cistern makes on one `VkDevice`, as an interface so that tests can model a GPU.
///
/// Handles are Vulkan's own, and 0 is `VK_NULL_HANDLE`. Thread-safe, as long as the caller follows
/// Vulkan's rules for synchronising each handle. Any method may throw [VulkanException].
interface Driver extends AutoCloseable {
  /// A `VkMemoryType`.
  record Type(int flags, int heap) {}

  /// The device limits that affect memory.
  ///
  /// @param offsetAlignment what the offset of any descriptor must be a multiple of
  /// @param granularityBytes `bufferImageGranularity`
  /// @param atomBytes `nonCoherentAtomSize`
  record Limits(
      long maxAllocations,
      long maxAllocationBytes,
      long offsetAlignment,
      long granularityBytes,
      long atomBytes) {}

  /// The properties of a device that never change.
  record Properties(
      String name, List<Type> types, List<Long> heapBytes, Limits limits, boolean hasAddresses) {}

  /// A heap's budget and usage, from `VK_EXT_memory_budget`. Both numbers are unsigned, and some
  /// drivers report wrong ones.
  record HeapBudget(long budgetBytes, long usedBytes) {}

  /// A `VkBuffer` or a `VkImage` that memory can be bound to.
  record BindTarget(long handle, boolean isImage) {
    static BindTarget buffer(long handle) {
      return new BindTarget(handle, false);
    }
  }

  /// `VkMemoryRequirements` and `VkMemoryDedicatedRequirements` together.
  record Requirements(
      long byteSize,
      long byteAlignment,
      int typeMask,
      boolean prefersDedicated,
      boolean requiresDedicated) {}

  /// A `VkFence`, or a value of a timeline `VkSemaphore`.
  record SyncPoint(long handle, boolean isTimeline, long value) {}

  Properties properties();

  List<DriverQueue> queues();

  VkDevice device();

  /// Returns null if the device lacks `VK_EXT_memory_budget`.
  @Nullable HeapBudget budgetOf(int heap);

  /// Returns 0 if there is no room.
  long allocateMemory(int type, long byteSize, @Nullable BindTarget dedicatedTo);

  void freeMemory(long memory);

  /// Returns 0 if there is no room.
  long createBuffer(long byteSize, int usageFlags);

  void destroyBuffer(long buffer);

  Requirements requirementsOf(BindTarget target);

  void bind(BindTarget target, long memory, long offset);

  long deviceAddressOf(long buffer);

  /// Maps the whole allocation, which must not be mapped already, and returns its host address.
  long map(long memory);

  void unmap(long memory);

  void flush(long memory, long offset, long byteSize);

  void invalidate(long memory, long offset, long byteSize);

  /// Waits up to `timeoutNanos` for a sync point, and returns whether it was reached.
  boolean await(SyncPoint point, long timeoutNanos);

  /// Waits for the work on every queue, and then destroys the objects that Cistern created.
  @Override
  void close();
}
