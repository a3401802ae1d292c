package dev.cistern.spill.disk;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;

/// A few host buffers, for copies from memory that the host cannot touch to other such memory or to
/// the disk, and back. They are made when first needed, and come from no tier, since every tier may
/// be full. A thread holds at most one buffer of each instance at a time.
public final class StagingBuffers implements AutoCloseable {
  public static final int BUFFER_BYTES = 1 << 20;
  private static final int BUFFERS = 4;

  @SuppressWarnings("MustBeClosedChecker") // Closed with this.
  private final Arena arena = Arena.ofShared();

  private final int bufferBytes;
  private final Semaphore permits = new Semaphore(BUFFERS, true);
  private final Queue<MemorySegment> spare = new ConcurrentLinkedQueue<>();

  /// A buffer that goes back when it is closed.
  public final class Borrowed implements AutoCloseable {
    public final MemorySegment segment;

    private Borrowed(MemorySegment segment) {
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

  public Borrowed borrow() {
    permits.acquireUninterruptibly();
    try {
      MemorySegment segment = spare.poll();
      return new Borrowed(segment != null ? segment : arena.allocate(bufferBytes, 4096));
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
