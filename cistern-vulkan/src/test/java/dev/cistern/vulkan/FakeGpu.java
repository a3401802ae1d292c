package dev.cistern.vulkan;

import static dev.cistern.testing.Sizes.GIB;
import static dev.cistern.testing.Sizes.MIB;
import static org.lwjgl.vulkan.VK10.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;
import static org.lwjgl.vulkan.VK10.VK_ERROR_DEVICE_LOST;
import static org.lwjgl.vulkan.VK10.VK_ERROR_MEMORY_MAP_FAILED;
import static org.lwjgl.vulkan.VK10.VK_ERROR_OUT_OF_HOST_MEMORY;
import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.lwjgl.vulkan.VkDevice;

/**
 * A discrete GPU. Breaking a rule of the specification is an assertion error. Like real drivers, it
 * enforces neither a heap's size nor its budget. Set its fields before {@link #open()}.
 */
final class FakeGpu implements Driver {
  static final int VIDEO_HEAP = 0;
  static final int SYSTEM_HEAP = 1;
  static final int WINDOW_HEAP = 2;

  static final int IMAGES_ONLY = 0;
  static final int SLOW = 1;
  static final int VIDEO = 2;
  static final int COMBINED = 3;
  static final int NON_COHERENT = 4;
  static final int WINDOW = 5;

  static final int ATOM_BYTES = 128;
  static final int GRANULARITY_BYTES = 64 << 10;

  private static final int LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  private static final int VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
  private static final int COHERENT = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  private static final int DEVICE_COHERENT_AMD = 0x40;

  private static final List<Type> TYPES =
      List.of(
          new Type(LOCAL, VIDEO_HEAP),
          new Type(LOCAL | DEVICE_COHERENT_AMD, VIDEO_HEAP),
          new Type(LOCAL, VIDEO_HEAP),
          new Type(VISIBLE | COHERENT, SYSTEM_HEAP),
          new Type(VISIBLE | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, SYSTEM_HEAP),
          new Type(LOCAL | VISIBLE | COHERENT, WINDOW_HEAP));

  record Binding(FakeAllocation memory, long offset) {}

  List<Long> heapBytes = List.of(8 * GIB, 8 * GIB, 16 * MIB);
  long maxAllocations = 1 << 20;
  long maxAllocationBytes = 2 * GIB;

  /** Heaps that are absent here have no VK_EXT_memory_budget. */
  final Map<Integer, Long> budgets = new ConcurrentHashMap<>();

  /** What the application has allocated by itself, by heap. */
  final Map<Integer, Long> foreignBytes = new ConcurrentHashMap<>();

  /** Calls that report no room, and calls that fail. */
  final Set<String> full = ConcurrentHashMap.newKeySet();

  final Set<String> failing = ConcurrentHashMap.newKeySet();
  final Set<SyncPoint> reached = ConcurrentHashMap.newKeySet();
  final List<FakeQueue> queues = List.of(new FakeQueue(this), new FakeQueue(this));
  volatile boolean isLost;

  /** One flush fails, after so many. */
  final AtomicInteger flushesLeft = new AtomicInteger(-1);

  private final Map<Long, FakeAllocation> allocations = new HashMap<>();
  private final Map<Long, Requirements> targets = new HashMap<>();
  private final Map<Long, Long> ownBufferBytes = new HashMap<>();
  private final Map<Long, Binding> bindings = new HashMap<>();
  private long lastHandle;
  private int peakAllocations;
  private boolean isClosed;

  static void require(boolean rule, String breach) {
    if (!rule) {
      throw new AssertionError("The device saw " + breach + ".");
    }
  }

  VulkanDevice open() {
    return VulkanDevice.create(this, "fake");
  }

  /** Returns a buffer or an image of the application's. */
  synchronized long newTarget(Requirements requirements) {
    targets.put(++lastHandle, requirements);
    return lastHandle;
  }

  synchronized Binding bindingOf(long target) {
    return bindings.get(target);
  }

  synchronized FakeAllocation allocation(long memory) {
    require(allocations.containsKey(memory), "memory that was freed");
    return allocations.get(memory);
  }

  synchronized int allocations() {
    return allocations.size();
  }

  synchronized int peakAllocations() {
    return peakAllocations;
  }

  synchronized long heldIn(int heap) {
    return allocations.values().stream()
        .filter(memory -> TYPES.get(memory.type).heap() == heap)
        .mapToLong(memory -> memory.byteSize)
        .sum();
  }

  synchronized boolean isClosed() {
    return isClosed;
  }

  /** Returns the memory behind a range of one of Cistern's buffers. */
  synchronized FakeAllocation behind(long buffer, long offset, long byteSize) {
    require(ownBufferBytes.containsKey(buffer), "a command on a destroyed buffer");
    require(byteSize > 0 && offset + byteSize <= ownBufferBytes.get(buffer), "a bad range");
    return bindings.get(buffer).memory();
  }

  void check(String call) {
    if (isLost || failing.contains(call)) {
      throw VulkanException.of(isLost ? VK_ERROR_DEVICE_LOST : VK_ERROR_MEMORY_MAP_FAILED, call);
    }
  }

  @Override
  public Properties properties() {
    Limits limits =
        new Limits(maxAllocations, maxAllocationBytes, 64, GRANULARITY_BYTES, ATOM_BYTES);
    return new Properties("Fake GPU", TYPES, heapBytes, limits, false);
  }

  @Override
  public List<DriverQueue> queues() {
    return new ArrayList<>(queues);
  }

  @Override
  public VkDevice device() {
    throw new UnsupportedOperationException();
  }

  @Override
  public HeapBudget budgetOf(int heap) {
    Long budgetBytes = budgets.get(heap);
    return budgetBytes == null
        ? null
        : new HeapBudget(budgetBytes, heldIn(heap) + foreignBytes.getOrDefault(heap, 0L));
  }

  @Override
  public synchronized long allocateMemory(int type, long byteSize, BindTarget dedicatedTo) {
    require(!isClosed && type != SLOW, "a closed device, or a type whose feature is off");
    require(allocations.size() < maxAllocations, "too many allocations");
    require(byteSize <= heapBytes.get(TYPES.get(type).heap()), "more than a heap");
    require(byteSize > 0 && byteSize <= maxAllocationBytes, "too large an allocation");
    require(
        dedicatedTo == null || requirementsOf(dedicatedTo).byteSize() == byteSize, "a wrong size");
    if (full.contains("vkAllocateMemory") || full.contains("type " + type)) {
      return 0;
    }
    int flags = TYPES.get(type).flags();
    allocations.put(
        ++lastHandle, new FakeAllocation(type, byteSize, (flags & COHERENT) != 0, dedicatedTo));
    peakAllocations = Math.max(peakAllocations, allocations.size());
    return lastHandle;
  }

  @Override
  public synchronized void freeMemory(long memory) {
    allocation(memory).free();
    allocations.remove(memory);
  }

  /** Uniform buffers cannot be in non-coherent memory, and sizes round to 512. */
  @Override
  public synchronized long createBuffer(long byteSize, int usageFlags) {
    if (full.contains("vkCreateBuffer")) {
      return 0;
    }
    boolean isUniform = (usageFlags & VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT) != 0;
    int mask = ~(1 << IMAGES_ONLY) & ~(isUniform ? 1 << NON_COHERENT : 0);
    long buffer = newTarget(new Requirements((byteSize + 511) & -512, 512, mask, false, false));
    ownBufferBytes.put(buffer, byteSize);
    return buffer;
  }

  @Override
  public synchronized void destroyBuffer(long buffer) {
    require(ownBufferBytes.remove(buffer) != null, "a bad vkDestroyBuffer");
    targets.remove(buffer);
    bindings.remove(buffer);
  }

  @Override
  public synchronized Requirements requirementsOf(BindTarget target) {
    return targets.get(target.handle());
  }

  @Override
  public synchronized void bind(BindTarget target, long memory, long offset) {
    if (failing.contains(ownBufferBytes.containsKey(target.handle()) ? "own bind" : "bind")) {
      throw VulkanException.of(VK_ERROR_OUT_OF_HOST_MEMORY, "vkBindBufferMemory");
    }
    Requirements requirements = requirementsOf(target);
    FakeAllocation in = allocation(memory);
    require((requirements.typeMask() & (1 << in.type)) != 0, "a type that is not allowed");
    require(offset % requirements.byteAlignment() == 0, "a misaligned bind");
    require(offset + requirements.byteSize() <= in.byteSize, "a bind past the end");
    require(
        in.dedicatedTo == null ? !requirements.requiresDedicated() : in.dedicatedTo.equals(target),
        "a bind that breaks a dedication");
    require(bindings.put(target.handle(), new Binding(in, offset)) == null, "a second bind");
  }

  @Override
  public long deviceAddressOf(long buffer) {
    throw new AssertionError("The device was asked for an address.");
  }

  @Override
  public long map(long memory) {
    check("vkMapMemory");
    require((TYPES.get(allocation(memory).type).flags() & VISIBLE) != 0, "a map of hidden memory");
    return allocation(memory).map();
  }

  @Override
  public void unmap(long memory) {
    allocation(memory).unmap();
  }

  @Override
  public void flush(long memory, long offset, long byteSize) {
    if (flushesLeft.getAndDecrement() == 0) {
      throw VulkanException.of(VK_ERROR_OUT_OF_HOST_MEMORY, "vkFlushMappedMemoryRanges");
    }
    allocation(memory).flush(offset, byteSize);
  }

  @Override
  public void invalidate(long memory, long offset, long byteSize) {
    allocation(memory).invalidate(offset, byteSize);
  }

  @Override
  public boolean await(SyncPoint point, long timeoutNanos) {
    check("vkWaitForFences");
    return reached.contains(point) || FakeQueue.timeOutAfter(timeoutNanos);
  }

  @Override
  public synchronized void close() {
    require(!isClosed && allocations.isEmpty() && ownBufferBytes.isEmpty(), "a leak at its close");
    isClosed = true;
  }
}
