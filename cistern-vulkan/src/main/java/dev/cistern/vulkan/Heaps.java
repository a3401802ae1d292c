package dev.cistern.vulkan;

import dev.cistern.internal.Bytes;
import java.util.HashSet;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/// A device's only way to take `VkDeviceMemory`. Whichever pool asks, it keeps to the number of
/// allocations, and to each heap's size and budget, none of which a driver need enforce.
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
    heldBytes = new long[driver.facts().heapBytes().size()];
  }

  long byteSizeOf(int heap) {
    return driver.facts().heapBytes().get(heap);
  }

  /// Returns 0 if there is no room, having told `excuse` why. The lock is held over the driver's
  /// call, so that the next caller sees this memory in the heap's usage.
  synchronized long allocate(
      MemoryType type,
      long byteSize,
      Driver.@Nullable Target dedicatedTo,
      Consumer<String> excuse) {
    requireOpen();
    String obstacle = obstacleTo(type.heap(), byteSize);
    long memory = obstacle == null ? driver.allocateMemory(type.index(), byteSize, dedicatedTo) : 0;
    if (memory == 0) {
      excuse.accept(
          obstacle != null
              ? obstacle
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

  /// As [#allocate], for memory that the application owns.
  synchronized long borrow(long memory, Consumer<String> excuse) {
    requireOpen();
    if (!borrowed.add(memory)) {
      excuse.accept("wrapped memory is one block, which is in use");
      return 0;
    }
    return memory;
  }

  /// Gives out nothing more, provided that no more than `ownAllocations` are out.
  synchronized void close(int ownAllocations) {
    requireOpen();
    long held = allocations + borrowed.size() - ownAllocations;
    if (held > 0) {
      throw new IllegalStateException(
          "%s stays open, because pools hold %d of its allocations. Close them and their buffers first."
              .formatted(name, held));
    }
    isClosed = true;
  }

  synchronized void requireOpen() {
    if (isClosed) {
      throw new IllegalStateException(name + " is closed.");
    }
  }

  private @Nullable String obstacleTo(int heap, long byteSize) {
    long mostAllocations = driver.facts().limits().mostAllocations();
    if (allocations >= mostAllocations) {
      return "%s has all the %d allocations that its driver allows"
          .formatted(name, mostAllocations);
    }
    long budgetBytes = byteSizeOf(heap);
    long usedBytes = heldBytes[heap];
    Driver.Room room = driver.roomIn(heap);
    if (room != null) {
      // Drivers have reported budgets of 0 and of 16 EiB, and usages that lag.
      budgetBytes =
          room.budgetBytes() > 0 ? Math.min(budgetBytes, room.budgetBytes()) : budgetBytes;
      usedBytes = Math.max(usedBytes, room.usedBytes());
    }
    return byteSize <= budgetBytes - usedBytes
        ? null
        : "heap %d of %s has a budget of %s, of which this process uses %s"
            .formatted(heap, name, Bytes.format(budgetBytes), Bytes.format(usedBytes));
  }
}
