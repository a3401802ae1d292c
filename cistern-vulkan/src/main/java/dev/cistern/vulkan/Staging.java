package dev.cistern.vulkan;

import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import dev.cistern.pool.MemoryPool;
import dev.cistern.pool.Strategy;
import dev.cistern.spi.Fence;
import dev.cistern.spi.MemoryResource;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/// Moves bytes between the host and a `VkBuffer` in chunks, on one queue. Each method returns the
/// fence of its last chunk. Thread-safe.
///
/// The staging memory is allocated up front, because a spill needs it exactly when the device is
/// full. Each queue has its own, so a stalled queue blocks no other.
final class Staging implements AutoCloseable {
  private static final long TOTAL_BYTES = 4L << 20;
  private static final long CHUNK_BYTES = 1L << 20;
  private static final int WORD_BYTES = Integer.BYTES;

  private final VulkanQueue queue;
  private final MemoryPool chunks;

  Staging(VulkanQueue queue, MemoryResource memory) {
    this.queue = queue;
    chunks =
        MemoryPool.builder(memory)
            .name("staging for " + queue)
            .limit(TOTAL_BYTES)
            .strategy(Strategy.regions())
            .preallocate()
            .debug(false)
            .build();
  }

  /// `vkCmdFillBuffer` fills only whole words, so the bytes before the first and after the last
  /// whole word are copied from staging memory.
  Fence fill(long buffer, long offset, long byteSize, byte value) {
    long end = offset + byteSize;
    long wordsStart = Math.min(end, (offset + WORD_BYTES - 1) & -WORD_BYTES);
    long wordsEnd = Math.max(wordsStart, end & -WORD_BYTES);
    List<DriverQueue.Transfer> transfers = new ArrayList<>();
    if (wordsEnd > wordsStart) {
      int word = Byte.toUnsignedInt(value) * 0x01010101;
      transfers.add(new DriverQueue.Fill(buffer, wordsStart, wordsEnd - wordsStart, word));
    }
    if (wordsEnd - wordsStart == byteSize) {
      return queue.submit(transfers);
    }
    try (MemoryBuffer chunk = allocateChunk(WORD_BYTES)) {
      chunk.fill(value);
      if (offset < wordsStart) {
        transfers.add(copyOf(chunk, buffer, offset, wordsStart - offset));
      }
      if (wordsEnd < end) {
        transfers.add(copyOf(chunk, buffer, wordsEnd, end - wordsEnd));
      }
      return submit(transfers, chunk);
    }
  }

  Fence upload(MemorySegment source, long buffer, long offset) {
    Fence last = PollingFence.REACHED;
    for (long done = 0; done < source.byteSize(); done += CHUNK_BYTES) {
      MemorySegment part = partOf(source, done);
      try (MemoryBuffer chunk = allocateChunk(part.byteSize())) {
        chunk.copyFrom(part);
        last = submit(List.of(copyOf(chunk, buffer, offset + done, part.byteSize())), chunk);
      }
    }
    return last;
  }

  Fence download(long buffer, long offset, MemorySegment target) {
    for (long done = 0; done < target.byteSize(); done += CHUNK_BYTES) {
      MemorySegment part = partOf(target, done);
      try (MemoryBuffer chunk = allocateChunk(part.byteSize())) {
        VulkanRange to = Vulkan.rangeOf(chunk);
        DriverQueue.Copy copy =
            new DriverQueue.Copy(buffer, offset + done, to.buffer(), to.offset(), to.byteSize());
        submit(List.of(copy), chunk).await();
        try (Lease lease = chunk.lease()) {
          part.copyFrom(lease.segment());
        }
      }
    }
    return PollingFence.REACHED;
  }

  @Override
  public void close() {
    chunks.close();
  }

  /// Allocates a chunk, and waits for the queue while none is free. This cannot deadlock: no thread
  /// calls this method while it holds a chunk, so every chunk in use will be freed.
  private MemoryBuffer allocateChunk(long byteSize) {
    while (true) {
      MemoryBuffer chunk = chunks.tryAllocate(byteSize);
      if (chunk != null) {
        return chunk;
      }
      queue.synchronize();
    }
  }

  private Fence submit(List<DriverQueue.Transfer> transfers, MemoryBuffer chunk) {
    Fence done = queue.submit(transfers);
    chunk.usedOn(() -> done);
    return done;
  }

  private static DriverQueue.Copy copyOf(
      MemoryBuffer chunk, long buffer, long offset, long byteSize) {
    VulkanRange from = Vulkan.rangeOf(chunk);
    return new DriverQueue.Copy(from.buffer(), from.offset(), buffer, offset, byteSize);
  }

  private static MemorySegment partOf(MemorySegment whole, long offset) {
    return whole.asSlice(offset, Math.min(CHUNK_BYTES, whole.byteSize() - offset));
  }
}
