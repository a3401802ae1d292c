package dev.cistern.races.soak;

import dev.cistern.MemoryBuffer;
import java.util.SplittableRandom;

/// An open buffer, what it should contain, and the thread that made this reference.
record StampedBuffer(MemoryBuffer buffer, Stamp stamp, Thread creator) {
  StampedBuffer(MemoryBuffer buffer, Stamp stamp) {
    this(buffer, stamp, Thread.currentThread());
  }

  /// Writes new contents to a buffer.
  static StampedBuffer stamped(MemoryBuffer buffer, SplittableRandom random) {
    Stamp stamp = Stamp.random(random, buffer.byteSize());
    buffer.copyFrom(stamp.bytes());
    return new StampedBuffer(buffer, stamp);
  }

  void checkAndClose(Checker checker) {
    stamp.check(checker, buffer);
    if (!creator.equals(Thread.currentThread())) {
      checker.count(Event.CROSS_THREAD_CLOSE);
    }
    buffer.close();
  }
}
