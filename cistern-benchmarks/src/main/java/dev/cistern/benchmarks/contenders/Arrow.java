package dev.cistern.benchmarks.contenders;

import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;

/// Arrow's root allocator on its unsafe backend, which the harness selects. It keeps its rounding
/// to powers of two, without which it is no faster.
final class Arrow extends HandleContender<ArrowBuf> {
  private final BufferAllocator allocator = new RootAllocator(Pools.LIMIT_BYTES);

  @Override
  ArrowBuf allocate(int byteSize) {
    ArrowBuf buffer = allocator.buffer(byteSize);
    OneByte.writeAt(buffer.memoryAddress());
    return buffer;
  }

  @Override
  void free(ArrowBuf buffer) {
    buffer.close();
  }

  @Override
  public void close() {
    allocator.close();
  }
}
