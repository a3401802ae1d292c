package dev.cistern.trace;

import dev.cistern.plan.BufferLifetime;
import dev.cistern.plan.Lifetimes;
import java.util.Arrays;

/// Turns events into lifetimes: the reverse of [LifetimeEvents].
final class EventLifetimes {
  private EventLifetimes() {}

  static Lifetimes of(Trace trace) {
    int[] lowers = new int[trace.bufferCount()];
    int[] uppers = new int[trace.bufferCount()];
    Arrays.fill(uppers, trace.eventCount());
    for (int event = 0; event < trace.eventCount(); event++) {
      (trace.isAllocation(event) ? lowers : uppers)[trace.buffer(event)] = event;
    }
    Lifetimes.Builder lifetimes = Lifetimes.builder();
    for (int id = 0; id < lowers.length; id++) {
      lifetimes.add(
          BufferLifetime.of(Integer.toString(id), lowers[id], uppers[id], trace.byteSize(id))
              .aligned(trace.byteAlignment(id)));
    }
    return lifetimes.build();
  }
}
