package dev.cistern.vulkan;

import dev.cistern.MemoryExhaustedException;
import dev.cistern.internal.Bytes;
import dev.cistern.spi.DeviceQueue;
import dev.cistern.spi.Fence;
import dev.cistern.spi.MemoryResource;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.locks.Lock;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.lwjgl.vulkan.VkDevice;
import org.lwjgl.vulkan.VkQueue;

/// One `VkDevice`: its kinds of memory, and its queues. Thread-safe.
///
/// All its memory together keeps to the driver's number of allocations and each heap's budget, so
/// make only one of these for a `VkDevice`. Each queue holds 4 MiB for staging, outside any limit.
public final class VulkanDevice implements AutoCloseable {
  private static final Purpose STAGING = Purpose.of(Visibility.HOST_ONLY).usageFlags(0);

  final Driver driver;
  final Heaps heaps;

  private final Loss loss = new Loss();
  private final String name;
  private final List<MemoryType> types;
  private final List<VulkanQueue> queues;

  private VulkanDevice(Driver driver, String name, List<VulkanQueue> queues) {
    this.driver = driver;
    this.name = name;
    heaps = new Heaps(driver, name);
    types = MemoryType.probe(driver);
    for (Lane lane : driver.lanes()) {
      queues.add(newQueue(lane, "queue " + queues.size() + " of " + name));
    }
    this.queues = List.copyOf(queues);
  }

  /// If this throws, the driver has been closed.
  static VulkanDevice on(Driver driver, String name) {
    List<VulkanQueue> made = new ArrayList<>();
    try {
      return new VulkanDevice(driver, name, made);
    } catch (RuntimeException | Error fault) {
      try (driver) {
        made.forEach(queue -> queue.staging.close());
      }
      throw fault;
    }
  }

  /// Returns the product's name.
  public String name() {
    return driver.facts().name();
  }

  /// Returns the device itself.
  public VkDevice vkDevice() {
    return driver.device();
  }

  /// The same as [Vulkan#memory].
  public MemoryResource memory(Purpose purpose) {
    return Vulkan.memory(this, purpose);
  }

  /// Returns the first of the [#queues()].
  public VulkanQueue queue() {
    return queues.getFirst();
  }

  /// Returns the queues: at least one. Copies that name none run on the last.
  public List<VulkanQueue> queues() {
    return queues;
  }

  /// Returns a `VkFence` as something that a buffer can be used on.
  ///
  /// @throws IllegalArgumentException if it is `VK_NULL_HANDLE`
  public VulkanSignal signalOfFence(long fence) {
    return new VulkanSignal(driver, loss, new Driver.Point(requireHandle(fence), false, 0));
  }

  /// Returns a value of a timeline `VkSemaphore` as something that a buffer can be used on.
  ///
  /// @throws IllegalArgumentException if it is `VK_NULL_HANDLE`
  public VulkanSignal signalOfTimeline(long semaphore, long value) {
    return new VulkanSignal(driver, loss, new Driver.Point(requireHandle(semaphore), true, value));
  }

  /// Waits for the work on the queues and destroys all that Cistern made, which includes the
  /// `VkDevice` unless that is borrowed.
  ///
  /// @throws IllegalStateException if this is closed; or if a pool still holds memory of it, in
  ///   which case it stays open
  @Override
  public void close() {
    heaps.close(queues.size());
    try (driver) {
      queues.forEach(VulkanQueue::finish);
    }
  }

  /// Returns `vulkan:` and the device's number, or the product's name if it is borrowed.
  @Override
  public String toString() {
    return name;
  }

  /// What blocks are asked for.
  enum Holding {
    /// Cistern's own buffers.
    BUFFERS,
    /// The application's buffers and images, beside others.
    TARGETS,
    /// One of those each.
    ONE_TARGET
  }

  /// Returns the kinds of memory that suit a purpose, best first: at least one.
  List<VulkanMemory> memories(Purpose purpose, Holding holding) {
    int usageFlags = holding == Holding.BUFFERS ? purpose.usageFlags() | MemoryType.TRANSFERS : 0;
    boolean isMappable = purpose.visibility() != Visibility.DEVICE_ONLY;
    return TypeChoice.rank(types, purpose, usageFlags).stream()
        .map(type -> new VulkanMemory.Kind(type, isMappable, holding == Holding.ONE_TARGET, null))
        .map(kind -> new VulkanMemory(this, kind, new Meter()))
        .toList();
  }

  MemoryType typeAt(int index) {
    return types.stream()
        .filter(type -> type.index() == index)
        .findAny()
        .orElseThrow(
            () -> new IllegalArgumentException(name + " has no usable memory type " + index + "."));
  }

  boolean owns(@Nullable DeviceQueue queue) {
    return queue instanceof VulkanQueue && queues.contains(queue);
  }

  /// Runs a transfer on `queue` if that is this device's. Otherwise it follows the work on `queue`,
  /// and is done when this returns.
  void transfer(@Nullable DeviceQueue queue, Function<VulkanQueue, Fence> work) {
    if (queue instanceof VulkanQueue own && owns(own)) {
      work.apply(own).close();
      return;
    }
    if (queue != null) {
      queue.synchronize();
    }
    Fence done = null;
    try {
      done = work.apply(queues.getLast());
    } finally {
      // The pieces that went before a fault must not outlive the call either.
      (done != null ? done : queues.getLast().fence()).await();
    }
  }

  static long requireHandle(long handle) {
    if (handle == 0) {
      throw new IllegalArgumentException("The handle is VK_NULL_HANDLE.");
    }
    return handle;
  }

  private VulkanQueue newQueue(Lane lane, String queueName) {
    List<VulkanMemory> choices = memories(STAGING, Holding.BUFFERS);
    for (VulkanMemory memory : choices.subList(0, choices.size() - 1)) {
      try {
        return new VulkanQueue(lane, loss, queueName, memory);
      } catch (MemoryExhaustedException _) {
        // The next type may be on another heap.
      }
    }
    return new VulkanQueue(lane, loss, queueName, choices.getLast());
  }

  /// Describes a `VkDevice` of the application's. Not thread-safe.
  public static final class Builder {
    private final VkDevice device;
    private final List<LwjglDriver.GivenQueue> queues = new ArrayList<>();
    private boolean hasAddresses;

    Builder(VkDevice device) {
      this.device = device;
    }

    /// Adds a queue that can do transfers, as every graphics and compute queue can. Add one of each
    /// family that will use the buffers, so that none needs a transfer of ownership. Copies that
    /// name no queue wait behind all that is on the last one.
    ///
    /// @param lock what the application holds for each of its own calls on the queue
    /// @throws IllegalArgumentException if the queue is another device's or was added before, or
    ///   `family` is negative
    public Builder queue(VkQueue queue, int family, Lock lock) {
      Objects.requireNonNull(lock);
      Bytes.requireNonNegative(family, "The family");
      if (!queue.getDevice().equals(device)) {
        throw new IllegalArgumentException("This queue is another device's.");
      }
      if (queues.stream().anyMatch(given -> given.queue().equals(queue))) {
        throw new IllegalArgumentException("This queue has been added already.");
      }
      queues.add(new LwjglDriver.GivenQueue(queue, family, lock));
      return this;
    }

    /// Says that the device was made with the feature `bufferDeviceAddress`.
    public Builder deviceAddresses() {
      hasAddresses = true;
      return this;
    }

    /// Returns the device. Close it before you destroy the `VkDevice`.
    ///
    /// @throws IllegalStateException if no queue was added
    /// @throws MemoryExhaustedException if there is no room for staging
    public VulkanDevice build() {
      if (queues.isEmpty()) {
        throw new IllegalStateException(
            "Cistern copies and waits on a queue: add one with queue().");
      }
      Driver driver = new LwjglDriver(device, List.copyOf(queues), hasAddresses, () -> {});
      return on(driver, driver.facts().name());
    }
  }
}
