package dev.cistern.races.soak;

import dev.cistern.Allocator;
import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import java.lang.foreign.MemorySegment;

/// The operations on a live buffer. Each closes or keeps the one that it is given.
final class BufferOperations {
  private BufferOperations() {}

  static void closeEagerly(OperationContext context, StampedBuffer held) {
    held.stamp().check(context.checker(), held.buffer());
    held.buffer().closeEagerly();
  }

  /// Leaves a slice or a retain to outlive its buffer, or to be closed elsewhere at the same time.
  static void slice(OperationContext context, StampedBuffer held) {
    long byteSize = held.buffer().byteSize();
    long offset = context.random().nextLong(byteSize + 1);
    long length = context.random().nextLong(byteSize - offset + 1);
    try (Closer closer = new Closer(context.checker())) {
      closer.add(held);
      context.keep(
          context.random().nextBoolean()
              ? new StampedBuffer(
                  held.buffer().slice(offset, length), held.stamp().slice(offset, length))
              : new StampedBuffer(held.buffer().retain(), held.stamp()));
    }
  }

  /// Reads through a lease that is the last reference to the memory.
  static void lease(OperationContext context, StampedBuffer held) {
    try (Lease lease = held.buffer().lease()) {
      held.buffer().close();
      held.stamp().check(context.checker(), lease.segment(), "a lease");
    }
  }

  static void sharedLease(OperationContext context, StampedBuffer held) {
    Lease lease = held.buffer().sharedLease();
    context
        .onAnotherThread(
            () -> {
              try (lease) {
                held.stamp().check(context.checker(), lease.segment(), "a shared lease");
              }
            })
        .join();
    context.keep(held);
  }

  static void copy(OperationContext context, StampedBuffer held) {
    try (Closer closer = new Closer(context.checker())) {
      closer.add(held);
      Allocator allocator = context.any(context.scenario().pools).anyAllocator(context.random());
      MemoryBuffer target = allocator.allocate(held.buffer().byteSize());
      held.buffer().copyTo(target);
      context.keep(new StampedBuffer(target, held.stamp()));
    }
  }

  /// Closes a buffer that queued work has yet to read, as a kernel would: by its address. Memory
  /// that is reused too soon has the wrong bytes by then.
  @SuppressWarnings("restricted")
  static void closeUnderQueuedWork(OperationContext context, StampedBuffer held) {
    MemoryBuffer buffer = held.buffer();
    DelayedQueue queue = context.any(context.scenario().queues);
    MemorySegment bytes = MemorySegment.ofAddress(buffer.address()).reinterpret(buffer.byteSize());
    buffer.usedOn(queue);
    queue.submit(
        () -> held.stamp().check(context.checker(), bytes, "memory that a queue was using"));
    buffer.close();
  }
}
