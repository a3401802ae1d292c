package dev.cistern.spill.disk;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;

/// A few host buffers, for bytes that pass between two places that the host cannot touch, or
/// between one of those and the disk. They are made when first needed, and come from no tier, since
/// every tier may be full. A thread holds at most one buffer of each instance at a time.
public final class StagingBuffers implements AutoCloseable {
  public static final int BUFFER_BYTES = 1 << 20;
  private static final int BUFFERS = 4;

  @SuppressWarnings("MustBeClosedChecker") // Closed with this.
  private final Arena arena = Arena.ofShared();

  private final int bufferBytes;
  private final Semaphore permits = new Semaphore(BUFFERS, true);
  private final Queue<MemorySegment> spare = new ConcurrentLinkedQueue<>();

  /// A borrowed buffer.
  public final class Loan implements AutoCloseable {
    public final MemorySegment segment;

    private Loan(MemorySegment segment) {
      this.segment = segment;
    }

    @Override
    public void close() {
      spare.add(segment);
      permits.release();
    }
  }

  /// Makes buffers of [#BUFFER_BYTES].
  public StagingBuffers() {
    this(BUFFER_BYTES);
  }

  StagingBuffers(int bufferBytes) {
    this.bufferBytes = bufferBytes;
  }

  public Loan borrow() {
    permits.acquireUninterruptibly();
    try {
      MemorySegment segment = spare.poll();
      return new Loan(segment != null ? segment : arena.allocate(bufferBytes, 4096));
    } catch (RuntimeException | Error fault) {
      permits.release();
      throw fault;
    }
  }

  /// May be repeated.
  @Override
  public void close() {
    if (arena.scope().isAlive()) {
      arena.close();
    }
  }
}
