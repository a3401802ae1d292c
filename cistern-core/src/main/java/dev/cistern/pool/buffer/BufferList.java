package dev.cistern.pool.buffer;

import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryBuffers;
import dev.cistern.internal.Cleanup;
import java.util.AbstractList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;

/// The buffers of one `allocateAll`.
public final class BufferList extends AbstractList<MemoryBuffer> implements MemoryBuffers {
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
    if (closed.getAndSet(true)) {
      throw new IllegalStateException("These buffers are already closed.");
    }
    try {
      Cleanup.forEach(buffers.stream().filter(MemoryBuffer::isOpen).toList(), MemoryBuffer::close);
    } catch (Error fault) {
      // Some may still be open, so the close can be repeated.
      closed.set(false);
      throw fault;
    }
  }
}
