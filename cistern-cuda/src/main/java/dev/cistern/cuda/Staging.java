package dev.cistern.cuda;

import dev.cistern.MemoryBuffer;
import dev.cistern.pool.MemoryPool;
import dev.cistern.pool.Strategy;
import dev.cistern.spi.Fence;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/// Copies between segments and a device, piece by piece through pinned memory, so that the host's
/// part of one piece overlaps the device's part of the last. Thread-safe.
///
/// A copy waits only for its own stream. If other streams hold all the pinned memory, or none can
/// be had, it goes through ordinary memory instead.
final class Staging {
  private static final long PIECE_BYTES = 1L << 20;
  private static final long MOST_PINNED_BYTES = 16L << 20;

  final MemoryPool pinned;

  /// Memory for one piece, which may be closed while the stream is still using it.
  private interface Stage extends AutoCloseable {
    MemorySegment bytes();

    @Override
    void close();
  }

  private record Pinned(MemoryBuffer buffer) implements Stage {
    @Override
    public MemorySegment bytes() {
      return buffer.unsafeSegment();
    }

    @Override
    public void close() {
      buffer.close();
    }
  }

  private record Pageable(Arena arena, MemorySegment bytes, CudaStream stream) implements Stage {
    /// If the wait fails, the device may yet use the memory, which is then better lost.
    @Override
    public void close() {
      stream.synchronize();
      arena.close();
    }
  }

  Staging(CudaDevice device) {
    pinned =
        MemoryPool.builder(device.pinnedMemory())
            .name("staging for " + device)
            .limit(MOST_PINNED_BYTES)
            .strategy(Strategy.regions())
            .debug(false)
            .build();
  }

  void upload(MemorySegment source, long target, CudaStream stream) {
    for (long offset = 0; offset < source.byteSize(); offset += PIECE_BYTES) {
      MemorySegment piece = pieceOf(source, offset, PIECE_BYTES);
      try (Stage stage = stage(piece.byteSize(), stream)) {
        stream.copy(stage.bytes().copyFrom(piece).address(), target + offset, piece.byteSize());
      }
    }
  }

  /// Two stages take turns.
  void download(long source, MemorySegment target, CudaStream stream) {
    long byteSize = target.byteSize();
    if (byteSize == 0) {
      return;
    }
    try (Stage first = stage(Math.min(byteSize, PIECE_BYTES), stream);
        Stage second = byteSize > PIECE_BYTES ? stage(PIECE_BYTES, stream) : null) {
      MemorySegment arriving = first.bytes();
      MemorySegment spare = second == null ? MemorySegment.NULL : second.bytes();
      stream.copy(source, arriving.address(), arriving.byteSize());
      for (long offset = 0; offset < byteSize; offset += PIECE_BYTES) {
        long nextOffset = offset + PIECE_BYTES;
        try (Fence arrived = stream.fence()) {
          if (nextOffset < byteSize) {
            long nextBytes = Math.min(PIECE_BYTES, byteSize - nextOffset);
            stream.copy(source + nextOffset, spare.address(), nextBytes);
          }
          arrived.await();
        }
        MemorySegment piece = pieceOf(target, offset, PIECE_BYTES);
        piece.copyFrom(arriving.asSlice(0, piece.byteSize()));
        MemorySegment emptied = arriving;
        arriving = spare;
        spare = emptied;
      }
    }
  }

  @SuppressWarnings("MustBeClosedChecker") // The stage closes it.
  private Stage stage(long byteSize, CudaStream stream) {
    Stage stage = pin(byteSize, stream);
    if (stage == null) {
      stream.synchronize();
      stage = pin(byteSize, stream);
    }
    if (stage == null) {
      Arena arena = Arena.ofConfined();
      stage = new Pageable(arena, arena.allocate(byteSize), stream);
    }
    return stage;
  }

  private @Nullable Stage pin(long byteSize, CudaStream stream) {
    MemoryBuffer buffer = pinned.tryAllocate(byteSize);
    if (buffer == null) {
      return null;
    }
    buffer.usedOn(stream);
    return new Pinned(buffer);
  }

  private static MemorySegment pieceOf(MemorySegment whole, long offset, long mostBytes) {
    return whole.asSlice(offset, Math.min(mostBytes, whole.byteSize() - offset));
  }
}
