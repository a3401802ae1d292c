package dev.cistern.pool.limit;

import dev.cistern.pool.reclaim.Occupancy;
import dev.cistern.pool.reclaim.Refusal;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.SequencedMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/// The bytes of each [BargingTicket] that passed one waiter. Data that a store could evict is in
/// nobody's way, and counts neither as older nor as late.
///
/// Such requests are let past while older buffers keep the waiter out anyway, since their holders
/// may need a little more to finish. Once only latecomers are in its way, no more are let past, and
/// so it cannot be starved.
public final class BargingGuard {
  /// How things stood before one of the waiter's attempts, under what it last ran short of and then
  /// under each wider constraint.
  public record Survey(
      SequencedMap<Constraint, Long> olderBytes, long wantedBytes, long freedBytes) {}

  private final AtomicLong admittedBytes = new AtomicLong();
  private final AtomicLong freedBytes = new AtomicLong();
  private volatile boolean barred;

  /// Sizes alone do not show rounding or holes, but a failure with no latecomer about does.
  private final Map<Constraint, Long> olderBytesThatBlock = new HashMap<>();

  boolean areBarred() {
    return barred;
  }

  void enter(long byteSize) {
    admittedBytes.addAndGet(byteSize);
  }

  void leave(long byteSize) {
    freedBytes.addAndGet(byteSize);
  }

  /// For the waiter's own thread, as is [#failed]. Only latecomers that are live all through the
  /// count are taken off it, so the older bytes are never put too low.
  public Survey survey(Refusal last) {
    Constraint full = last.shortage.in();
    long freedBefore = freedBytes.get();
    long admittedBefore = admittedBytes.get();
    SequencedMap<Constraint, Long> olderBytes = new LinkedHashMap<>();
    Stream.concat(
            Stream.of(full),
            last.allocator.constraints().stream().dropWhile(one -> !one.equals(full)).skip(1))
        .forEach(one -> olderBytes.put(one, Occupancy.immovableBytes(one, last.allocator.pool)));
    long lateBytes = Math.max(0, admittedBefore - freedBytes.get());
    olderBytes.replaceAll((_, allBytes) -> allBytes - lateBytes);
    return new Survey(olderBytes, last.byteSize, freedBefore);
  }

  /// Returns the constraint under which older buffers keep the waiter out, if that is known. It may
  /// be wider than `full`, which latecomers happened to fill first.
  public @Nullable Constraint failed(Survey before, Constraint full) {
    if (admittedBytes.get() == before.freedBytes()) {
      Long olderBytes = before.olderBytes().get(full);
      if (olderBytes != null) {
        olderBytesThatBlock.put(full, olderBytes);
      }
      barred = false;
      return full;
    }
    for (Map.Entry<Constraint, Long> older : before.olderBytes().entrySet()) {
      Constraint under = older.getKey();
      if (older.getValue() > under.limitBytes() - before.wantedBytes()
          || older.getValue() >= olderBytesThatBlock.getOrDefault(under, Long.MAX_VALUE)) {
        return full.equals(before.olderBytes().firstEntry().getKey()) ? under : null;
      }
    }
    barred = true;
    return null;
  }
}
