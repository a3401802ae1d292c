package dev.cistern.pool.limit;

import dev.cistern.MemoryExhaustedException.Reason;
import java.util.List;
import org.jspecify.annotations.Nullable;

/// Room that was taken without queueing, and counts against each waiter that it passed until it is
/// given up: that of a buffer, a reservation, or data that a lease keeps in place.
public final class BargingTicket {
  private final List<BargingGuard> passed;
  private final long byteSize;

  public BargingTicket(List<BargingGuard> passed, long byteSize) {
    this.passed = passed;
    this.byteSize = byteSize;
    passed.forEach(guard -> guard.enter(byteSize));
  }

  /// Returns the shortage if one of those waiters lets no more requests past.
  public static @Nullable Shortage barrier(List<BargingGuard> passed, long byteSize, String asker) {
    if (byteSize == 0 || passed.isEmpty() || passed.stream().noneMatch(BargingGuard::areBarred)) {
      return null;
    }
    String violation = "the room is kept for an earlier request, which only later ones hold up";
    String remedy = "Try again once that is served, or give a deadline to wait behind it";
    return new Shortage(
        new Rule(asker, Long.MAX_VALUE, violation, remedy, Reason.EARLIER_REQUEST), 0);
  }

  /// Returns a charge that also ends this ticket when it is refunded.
  public Charge attachTo(Quota quota, @Nullable Charge charge) {
    return new Counted(this, quota, charge);
  }

  public void end() {
    passed.forEach(guard -> guard.leave(byteSize));
  }

  private record Counted(BargingTicket ticket, Quota quota, @Nullable Charge charge)
      implements Charge {
    @Override
    public @Nullable String owner() {
      return charge == null ? null : charge.owner();
    }

    @Override
    public void refundBelow(@Nullable Quota keeper, long byteSize) {
      ticket.end();
      if (charge != null) {
        charge.refundBelow(keeper, byteSize);
      }
    }
  }
}
