package dev.cistern.pool.limit;

import org.jspecify.annotations.Nullable;

/// Room that was taken without queueing, by a buffer, a reservation, or data that a lease keeps in
/// place. It counts against each waiter that it passed until it is given up.
public final class BargingTicket {
  private final BargingGuard guard;
  private final long byteSize;

  /// The same room, as it counts against another waiter.
  private final @Nullable BargingTicket next;

  BargingTicket(BargingGuard guard, long byteSize, @Nullable BargingTicket next) {
    this.guard = guard;
    this.byteSize = byteSize;
    this.next = next;
    guard.enter(byteSize);
  }

  /// Returns a charge that also ends this ticket when it is refunded.
  public Charge attachTo(Quota quota, @Nullable Charge charge) {
    return new Ticketed(this, quota, charge);
  }

  public void end() {
    for (BargingTicket ticket = this; ticket != null; ticket = ticket.next) {
      ticket.guard.leave(byteSize);
    }
  }

  boolean hasPassed(BargingGuard waiter) {
    return guard.equals(waiter) || (next != null && next.hasPassed(waiter));
  }

  private record Ticketed(BargingTicket ticket, Quota quota, @Nullable Charge charge)
      implements Charge {
    @Override
    public @Nullable String owner() {
      return charge == null ? null : charge.owner();
    }

    @Override
    public void refundBelow(@Nullable Quota keeper, long byteSize, @Nullable BargingTicket none) {
      ticket.end();
      if (charge != null) {
        charge.refundBelow(keeper, byteSize, ticket);
      }
    }
  }
}
