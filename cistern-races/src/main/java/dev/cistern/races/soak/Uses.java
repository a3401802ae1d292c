package dev.cistern.races.soak;

import dev.cistern.Allocator;
import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import java.lang.foreign.MemorySegment;

/// The operations on a live buffer. Each closes or keeps the one that it is given.
final class Uses {
  private Uses() {}

  static void closeEagerly(Turn turn, Held held) {
    held.stamp().check(turn.judge(), held.buffer());
    held.buffer().closeEagerly();
  }

  /// Leaves a slice or a retain to outlive its buffer, or to be closed elsewhere at the same time.
  static void slice(Turn turn, Held held) {
    long byteSize = held.buffer().byteSize();
    long offset = turn.random().nextLong(byteSize + 1);
    long length = turn.random().nextLong(byteSize - offset + 1);
    try (Closer closer = new Closer(turn.judge())) {
      closer.add(held);
      turn.keep(
          turn.random().nextBoolean()
              ? new Held(held.buffer().slice(offset, length), held.stamp().slice(offset, length))
              : new Held(held.buffer().retain(), held.stamp()));
    }
  }

  /// Reads through a lease that is all that keeps the memory.
  static void lease(Turn turn, Held held) {
    try (Lease lease = held.buffer().lease()) {
      held.buffer().close();
      held.stamp().check(turn.judge(), lease.segment(), "a lease");
    }
  }

  static void sharedLease(Turn turn, Held held) {
    Lease lease = held.buffer().sharedLease();
    turn.elsewhere(
            () -> {
              try (lease) {
                held.stamp().check(turn.judge(), lease.segment(), "a shared lease");
              }
            })
        .join();
    turn.keep(held);
  }

  static void copy(Turn turn, Held held) {
    try (Closer closer = new Closer(turn.judge())) {
      closer.add(held);
      Allocator allocator = turn.any(turn.world().sites).anyWay(turn.random());
      MemoryBuffer target = allocator.allocate(held.buffer().byteSize());
      held.buffer().copyTo(target);
      turn.keep(new Held(target, held.stamp()));
    }
  }

  /// Closes a buffer that queued work has yet to read, as a kernel would: by its address. Memory
  /// that is reused too soon has the wrong bytes by then.
  @SuppressWarnings("restricted")
  static void closeUnderQueuedWork(Turn turn, Held held) {
    MemoryBuffer buffer = held.buffer();
    LateQueue queue = turn.any(turn.world().queues);
    MemorySegment bytes = MemorySegment.ofAddress(buffer.address()).reinterpret(buffer.byteSize());
    buffer.usedOn(queue);
    queue.submit(() -> held.stamp().check(turn.judge(), bytes, "memory that a queue was using"));
    buffer.close();
  }
}
