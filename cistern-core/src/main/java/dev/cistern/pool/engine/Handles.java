package dev.cistern.pool.engine;

import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryBuffers;
import java.util.AbstractList;
import java.util.List;

/// The buffers of one admission.
public final class Handles extends AbstractList<MemoryBuffer> implements MemoryBuffers {
  private final List<MemoryBuffer> buffers;

  Handles(List<MemoryBuffer> buffers) {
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
    Each.despiteFaults(buffers.stream().filter(MemoryBuffer::isOpen).toList(), MemoryBuffer::close);
  }
}
