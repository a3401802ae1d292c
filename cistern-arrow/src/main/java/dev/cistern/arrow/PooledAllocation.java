package dev.cistern.arrow;

import dev.cistern.Allocator;
import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import org.apache.arrow.memory.AllocationManager;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.ReferenceManager;

/// One pooled buffer as an Arrow allocation. The thread that releases Arrow's last reference closes
/// the buffer.
final class PooledAllocation extends AllocationManager {
  record Source(Allocator allocator) implements AllocationManager.Factory {
    @Override
    public AllocationManager create(BufferAllocator owningAllocator, long byteSize) {
      MemoryBuffer buffer;
      try {
        buffer = allocator.allocate(byteSize);
      } catch (MemoryExhaustedException refusal) {
        throw CisternArrow.toArrowException(refusal);
      }
      try {
        return new PooledAllocation(owningAllocator, buffer);
      } catch (RuntimeException | Error fault) {
        buffer.close();
        throw fault;
      }
    }

    @Override
    public ArrowBuf empty() {
      return new ArrowBuf(ReferenceManager.NO_OP, null, 0, 0);
    }
  }

  private final MemoryBuffer buffer;

  private PooledAllocation(BufferAllocator owningAllocator, MemoryBuffer buffer) {
    super(owningAllocator);
    this.buffer = buffer;
  }

  @Override
  public long getSize() {
    return buffer.byteSize();
  }

  @Override
  protected long memoryAddress() {
    return buffer.address();
  }

  @Override
  protected void release0() {
    buffer.close();
  }
}
