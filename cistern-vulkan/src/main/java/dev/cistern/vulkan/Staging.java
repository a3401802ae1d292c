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

/// Moves bytes between the host and a `VkBuffer`, piece by piece, on one queue. Thread-safe. Each
/// method returns the fence of its last piece.
///
/// Its memory is taken at the start, because a spill needs it just when the device has no more. It
/// is the queue's own, so a queue that stalls holds up no other.
final class Staging implements AutoCloseable {
  private static final long TOTAL_BYTES = 4L << 20;
  private static final long PIECE_BYTES = 1L << 20;
  private static final int WORD_BYTES = Integer.BYTES;

  private final VulkanQueue queue;
  private final MemoryPool pieces;

  Staging(VulkanQueue queue, MemoryResource memory) {
    this.queue = queue;
    pieces =
        MemoryPool.builder(memory)
            .name("staging for " + queue)
            .limit(TOTAL_BYTES)
            .strategy(Strategy.regions())
            .preallocate()
            .debug(false)
            .build();
  }

  /// The device fills only whole words, so the bytes before and after them are copied.
  Fence fill(long buffer, long offset, long byteSize, byte value) {
    long end = offset + byteSize;
    long wordsStart = Math.min(end, (offset + WORD_BYTES - 1) & -WORD_BYTES);
    long wordsEnd = Math.max(wordsStart, end & -WORD_BYTES);
    List<Lane.Transfer> steps = new ArrayList<>();
    if (wordsEnd > wordsStart) {
      int word = Byte.toUnsignedInt(value) * 0x01010101;
      steps.add(new Lane.Fill(buffer, wordsStart, wordsEnd - wordsStart, word));
    }
    if (wordsEnd - wordsStart == byteSize) {
      return queue.submit(steps);
    }
    try (MemoryBuffer piece = take(WORD_BYTES)) {
      piece.fill(value);
      if (offset < wordsStart) {
        steps.add(copyOf(piece, buffer, offset, wordsStart - offset));
      }
      if (wordsEnd < end) {
        steps.add(copyOf(piece, buffer, wordsEnd, end - wordsEnd));
      }
      return submit(steps, piece);
    }
  }

  Fence upload(MemorySegment source, long buffer, long offset) {
    Fence last = Waits.DONE;
    for (long done = 0; done < source.byteSize(); done += PIECE_BYTES) {
      MemorySegment part = partOf(source, done);
      try (MemoryBuffer piece = take(part.byteSize())) {
        piece.copyFrom(part);
        last = submit(List.of(copyOf(piece, buffer, offset + done, part.byteSize())), piece);
      }
    }
    return last;
  }

  Fence download(long buffer, long offset, MemorySegment target) {
    for (long done = 0; done < target.byteSize(); done += PIECE_BYTES) {
      MemorySegment part = partOf(target, done);
      try (MemoryBuffer piece = take(part.byteSize())) {
        VulkanRange to = Vulkan.rangeOf(piece);
        Lane.Copy copy =
            new Lane.Copy(buffer, offset + done, to.buffer(), to.offset(), to.byteSize());
        submit(List.of(copy), piece).await();
        try (Lease lease = piece.lease()) {
          part.copyFrom(lease.segment());
        }
      }
    }
    return Waits.DONE;
  }

  @Override
  public void close() {
    pieces.close();
  }

  /// No thread waits here while it has a piece, so those that others have will come back.
  private MemoryBuffer take(long byteSize) {
    while (true) {
      MemoryBuffer piece = pieces.tryAllocate(byteSize);
      if (piece != null) {
        return piece;
      }
      queue.synchronize();
    }
  }

  private Fence submit(List<Lane.Transfer> steps, MemoryBuffer piece) {
    Fence done = queue.submit(steps);
    piece.usedOn(() -> done);
    return done;
  }

  private static Lane.Copy copyOf(MemoryBuffer piece, long buffer, long offset, long byteSize) {
    VulkanRange from = Vulkan.rangeOf(piece);
    return new Lane.Copy(from.buffer(), from.offset(), buffer, offset, byteSize);
  }

  private static MemorySegment partOf(MemorySegment whole, long offset) {
    return whole.asSlice(offset, Math.min(PIECE_BYTES, whole.byteSize() - offset));
  }
}
