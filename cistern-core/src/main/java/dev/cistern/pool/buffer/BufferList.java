package dev.cistern.pool.buffer;

import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryBuffers;
import dev.cistern.internal.Cleanup;
import dev.cistern.internal.JvmHeadroom;
import java.util.AbstractList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;

/// The buffers of one `allocateAll`.
public final class BufferList extends AbstractList<MemoryBuffer> implements MemoryBuffers {
  /// Linked in advance, since a close must work on a full heap.
  private static final Consumer<MemoryBuffer> CLOSE_IF_OPEN = BufferList::closeIfOpen;

  private final List<MemoryBuffer> buffers;
  private final AtomicBoolean closed = new AtomicBoolean();

  public BufferList(List<MemoryBuffer> buffers) {
    this.buffers = buffers;
  }

  @Override
  public MemoryBuffer get(int index) {
    return buffers.get(index);
  }

  @Override
  public int size() {
    return buffers.size();
  }

  @Override
  public void close() {
    JvmHeadroom.requireStack();
    if (closed.getAndSet(true)) {
      throw new IllegalStateException("These buffers are already closed.");
    }
    try {
      Cleanup.forEach(buffers, CLOSE_IF_OPEN);
    } catch (Error fault) {
      // Some may still be open, so the close can be repeated.
      closed.set(false);
      throw fault;
    }
  }

  private static void closeIfOpen(MemoryBuffer buffer) {
    if (buffer.isOpen()) {
      buffer.close();
    }
  }
}
