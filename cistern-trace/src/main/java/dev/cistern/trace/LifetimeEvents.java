package dev.cistern.trace;

import dev.cistern.plan.BufferLifetime;
import dev.cistern.plan.BufferLifetime.Gap;
import dev.cistern.plan.Lifetimes;
import dev.cistern.trace.EventLog.Kind;
import java.util.List;

/// Turns lifetimes into events. Within a step, frees come before allocations, each in file order.
///
/// A buffer's owner is its id. One with gaps becomes a buffer for each stretch in which it holds
/// bytes.
final class LifetimeEvents {
  private final EventLog log = new EventLog("lifetimes", "", EventLog.Key.NUMBER, new CallSites());
  private final boolean isPlan;
  private long stretchCount;

  private LifetimeEvents(boolean isPlan) {
    this.isPlan = isPlan;
  }

  static Sources of(Lifetimes lifetimes) throws FormatException {
    List<BufferLifetime> buffers = lifetimes.buffers();
    long fixed = buffers.stream().filter(buffer -> buffer.fixedOffset().isPresent()).count();
    LifetimeEvents events = new LifetimeEvents(fixed == buffers.size());
    for (BufferLifetime buffer : buffers) {
      events.add(buffer);
    }
    EventLog log = events.log;
    log.table = lifetimes;
    log.order =
        () ->
            LongColumn.sorted(
                LongColumn.sorted(log.rows(), row -> log.kind(row) == Kind.FREE ? 0 : 1),
                log.times::get);
    if (buffers.stream().anyMatch(buffer -> buffer.lower() == buffer.upper())) {
      log.notes.add("Rows whose lifetime is empty are left out.");
    }
    if (fixed > 0 && !events.isPlan) {
      log.notes.add("Only some rows have an offset, so the offsets are left out.");
    }
    return new Sources(Trace.Format.LIFETIMES, List.of(log), "no row has a step to live in");
  }

  private void add(BufferLifetime buffer) throws FormatException {
    long step = buffer.lower();
    for (Gap gap : buffer.gaps()) {
      addStretch(buffer, step, gap.lower(), 0, buffer.byteSize());
      if (gap.fromByte() < gap.toByte()) {
        addStretch(buffer, gap.lower(), gap.upper(), gap.fromByte(), gap.toByte());
      }
      step = gap.upper();
    }
    addStretch(buffer, step, buffer.upper(), 0, buffer.byteSize());
  }

  private void addStretch(BufferLifetime buffer, long lower, long upper, long fromByte, long toByte)
      throws FormatException {
    if (lower == upper) {
      return;
    }
    int row = log.add(Kind.ALLOCATE, stretchCount, toByte - fromByte, lower);
    log.add(Kind.FREE, stretchCount++, toByte - fromByte, upper);
    log.siteNumbers.set(row, log.sites.number(buffer.id(), List.of()));
    log.byteAlignments.set(row, Long.lowestOneBit(buffer.byteAlignment() | fromByte));
    if (isPlan) {
      log.setAddress(row, buffer.fixedOffset().orElseThrow() + fromByte);
    }
  }
}
