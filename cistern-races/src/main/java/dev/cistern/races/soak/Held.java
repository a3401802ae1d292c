package dev.cistern.races.soak;

import dev.cistern.MemoryBuffer;
import java.util.SplittableRandom;

/// An open buffer, what it should contain, and the thread that made this reference.
record Held(MemoryBuffer buffer, Stamp stamp, Thread maker) {
  Held(MemoryBuffer buffer, Stamp stamp) {
    this(buffer, stamp, Thread.currentThread());
  }

  /// Writes new contents to a buffer.
  static Held stamped(MemoryBuffer buffer, SplittableRandom random) {
    Stamp stamp = Stamp.random(random, buffer.byteSize());
    buffer.copyFrom(stamp.bytes());
    return new Held(buffer, stamp);
  }

  void checkAndClose(Judge judge) {
    stamp.check(judge, buffer);
    if (!maker.equals(Thread.currentThread())) {
      judge.count(Event.CROSS_THREAD_CLOSE);
    }
    buffer.close();
  }
}
