package dev.cistern.vulkan;

import dev.cistern.internal.Bytes;
import java.util.HashSet;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/// Allocates and counts all `VkDeviceMemory` of one device, for every pool. Thread-safe.
///
/// This class enforces the device's maximum number of allocations and each heap's size and budget,
/// because Vulkan does not require a driver to enforce them.
final class Heaps {
  private final Driver driver;
  private final String name;
  private final long[] heldBytes;
  private final Set<Long> borrowed = new HashSet<>();
  private long allocations;
  private boolean isClosed;

  Heaps(Driver driver, String name) {
    this.driver = driver;
    this.name = name;
    heldBytes = new long[driver.properties().heapBytes().size()];
  }

  long byteSizeOf(int heap) {
    return driver.properties().heapBytes().get(heap);
  }

  /// Returns a new `VkDeviceMemory`. If there is no room, passes the reason to `onFailure` and
  /// returns 0.
  ///
  /// The lock is held during the driver call, so that the next caller sees this allocation in the
  /// heap's usage.
  synchronized long allocate(
      MemoryType type,
      long byteSize,
      Driver.@Nullable BindTarget dedicatedTo,
      Consumer<String> onFailure) {
    requireOpen();
    String exceededLimit = exceededLimit(type.heap(), byteSize);
    long memory =
        exceededLimit == null ? driver.allocateMemory(type.index(), byteSize, dedicatedTo) : 0;
    if (memory == 0) {
      onFailure.accept(
          exceededLimit != null
              ? exceededLimit
              : "the driver of %s has no more to give from heap %d".formatted(name, type.heap()));
      return 0;
    }
    allocations++;
    heldBytes[type.heap()] += byteSize;
    return memory;
  }

  synchronized void free(MemoryType type, long memory, long byteSize) {
    if (!borrowed.remove(memory)) {
      driver.freeMemory(memory);
      allocations--;
      heldBytes[type.heap()] -= byteSize;
    }
  }

  /// Marks memory that the application owns as in use, and returns it. If it is in use already,
  /// passes the reason to `onFailure` and returns 0.
  synchronized long borrow(long memory, Consumer<String> onFailure) {
    requireOpen();
    if (!borrowed.add(memory)) {
      onFailure.accept("wrapped memory is one block, which is in use");
      return 0;
    }
    return memory;
  }

  /// Refuses all further allocations.
  ///
  /// @param stagingAllocations how many allocations the device itself holds
  /// @throws IllegalStateException if any other allocation is outstanding; this then stays open
  synchronized void close(int stagingAllocations) {
    requireOpen();
    long outstanding = allocations + borrowed.size() - stagingAllocations;
    if (outstanding > 0) {
      throw new IllegalStateException(
          "%s stays open, because pools hold %d of its allocations. Close them and their buffers first."
              .formatted(name, outstanding));
    }
    isClosed = true;
  }

  synchronized void requireOpen() {
    if (isClosed) {
      throw new IllegalStateException(name + " is closed.");
    }
  }

  /// Returns the limit that an allocation would exceed, in words, or null if there is none.
  private @Nullable String exceededLimit(int heap, long byteSize) {
    long maxAllocations = driver.properties().limits().maxAllocations();
    if (allocations >= maxAllocations) {
      return "%s has all the %d allocations that its driver allows".formatted(name, maxAllocations);
    }
    long budgetBytes = byteSizeOf(heap);
    long usedBytes = heldBytes[heap];
    Driver.HeapBudget reported = driver.budgetOf(heap);
    if (reported != null) {
      // Drivers have reported budgets of 0 and of 16 EiB, and usages that lag.
      budgetBytes =
          reported.budgetBytes() > 0 ? Math.min(budgetBytes, reported.budgetBytes()) : budgetBytes;
      usedBytes = Math.max(usedBytes, reported.usedBytes());
    }
    return byteSize <= budgetBytes - usedBytes
        ? null
        : "heap %d of %s has a budget of %s, of which this process uses %s"
            .formatted(heap, name, Bytes.format(budgetBytes), Bytes.format(usedBytes));
  }
}
