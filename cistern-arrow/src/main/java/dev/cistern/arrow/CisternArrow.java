package dev.cistern.arrow;

import dev.cistern.Allocator;
import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.spi.MemoryResource;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.OutOfMemoryException;
import org.apache.arrow.memory.RootAllocator;

/// Makes Arrow allocators whose memory comes from Cistern.
///
/// Arrow always loads one of its own backends, even if it is never used, so `arrow-memory-unsafe`
/// must be present.
public final class CisternArrow {
  /// Arrow's vectors and its IPC format assume that sizes are multiples of 8 bytes.
  private static final long WORD_BYTES = 8;

  private CisternArrow() {}

  /// Returns an Arrow root allocator whose buffers, and its children's, are buffers of `source`.
  ///
  /// Sizes are rounded up to 8 bytes, not to a power of two. A refusal is Arrow's
  /// [OutOfMemoryException], whose cause is the [MemoryExhaustedException]. The result has no limit
  /// of its own, and closing it leaves `source` open.
  ///
  /// @throws UnsupportedOperationException if the host cannot touch `source`'s memory, or only
  ///   while it is mapped, as with Vulkan's
  /// @throws IllegalStateException if `source` is closed
  public static BufferAllocator newAllocator(Allocator source) {
    try (MemoryBuffer probe = source.allocate(0)) {
      requireHostAddresses(probe);
    }
    return new RootAllocator(
        RootAllocator.configBuilder()
            .allocationManagerFactory(new PooledAllocation.Source(source))
            .roundingPolicy(CisternArrow::roundUpToWords)
            .build());
  }

  /// Arrow keeps raw addresses, and would crash on a device address or on one that is no longer
  /// mapped.
  static void requireHostAddresses(MemoryBuffer buffer) {
    MemoryResource memory = buffer.resource();
    if (!memory.isHostAccessible() || !memory.hasAddresses()) {
      throw new UnsupportedOperationException(
          "Arrow needs addresses that the host can keep, and %s has none: use host or pinned memory."
              .formatted(memory));
    }
  }

  static OutOfMemoryException toArrowException(MemoryExhaustedException refusal) {
    return new OutOfMemoryException(refusal.getMessage(), refusal);
  }

  private static long roundUpToWords(long byteSize) {
    return Math.max(byteSize, (byteSize + WORD_BYTES - 1) & -WORD_BYTES);
  }
}
