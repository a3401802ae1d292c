package dev.cistern.pool.buffer;

import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryBuffers;
import dev.cistern.internal.Cleanup;
import java.util.AbstractList;
import java.util.List;

/// The buffers of one admission.
public final class BufferList extends AbstractList<MemoryBuffer> implements MemoryBuffers {
  private final List<MemoryBuffer> buffers;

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
    Cleanup.forEach(buffers.stream().filter(MemoryBuffer::isOpen).toList(), MemoryBuffer::close);
  }
}
