package dev.cistern.pool.engine;

import dev.cistern.internal.Bytes;
import dev.cistern.internal.Cleanup;
import dev.cistern.pool.buffer.Mapping;
import dev.cistern.pool.buffer.PooledBuffer;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/// A confined arena whose segments are pooled buffers. The JDK arena inside owns no memory: it
/// supplies the checks of thread and lifetime.
final class PoolArena implements Arena {
  /// Linked in advance, since a close must work on a full heap.

  private static final Consumer<PooledBuffer> FREE = PoolArena::free;

  private final PoolAllocator allocator;

  @SuppressWarnings("MustBeClosedChecker") // Closed with this arena.
  private final Arena confined = Arena.ofConfined();

  private final Thread owner = Thread.currentThread();

  /// Many arenas serve one segment, and so need no list.
  private @Nullable PooledBuffer first;

  private @Nullable ArrayList<PooledBuffer> later;

  PoolArena(PoolAllocator allocator) {
    this.allocator = allocator;
  }

  @Override
  public MemorySegment allocate(long byteSize, long byteAlignment) {
    Bytes.requireNonNegative(byteSize, "The size");
    Bytes.requireAlignment(byteAlignment);
    requireUsable();
    if (first != null) {
      later = later != null ? later : new ArrayList<>();
      later.ensureCapacity(later.size() + 1);
    }
    PooledBuffer buffer = allocator.takeObserved(byteSize, byteAlignment);
    long address = open(buffer);
    if (later == null) {
      first = buffer;
    } else {
      later.add(buffer);
    }
    return Mapping.checked(buffer, address, confined).fill((byte) 0);
  }

  @Override
  public MemorySegment.Scope scope() {
    return confined.scope();
  }

  @Override
  public void close() {
    requireUsable();
    if (first != null) {
      first.beforeFree();
    }
    try {
      confined.close();
    } finally {
      // A segment still in use keeps the arena open; a cleanup action that throws does not.
      if (!confined.scope().isAlive()) {
        freeAll();
      }
    }
  }

  private static long open(PooledBuffer buffer) {
    try {
      return Mapping.open(buffer);
    } catch (RuntimeException | Error fault) {
      buffer.freeMemory();
      throw fault;
    }
  }

  private static void free(PooledBuffer buffer) {
    try {
      Mapping.close(buffer);
    } finally {
      buffer.freeMemory();
    }
  }

  private void freeAll() {
    try {
      if (later != null) {
        Cleanup.forEach(later, FREE);
      }
    } finally {
      if (first != null) {
        free(first);
      }
    }
  }

  private void requireUsable() {
    if (!owner.equals(Thread.currentThread())) {
      throw new WrongThreadException("This arena belongs to the thread that opened it.");
    }
    if (!confined.scope().isAlive()) {
      throw new IllegalStateException("This arena is already closed.");
    }
  }
}
