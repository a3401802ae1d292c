package dev.cistern.pool.engine;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/// What a budget's owner does to it that may need buffers evicted or reclaimed.
public final class Budgeting {
  private Budgeting() {}

  /// Charges a budget for memory that no pool holds, and returns what ends the charge.
  public static Runnable reserve(Ledger budget, String holder, long byteSize) {
    Shortage hopeless = budget.hopelessFor(byteSize);
    if (hopeless != null) {
      throw Refusal.ofReservation(budget, byteSize, hopeless, null);
    }
    List<Constraint> levels = new ArrayList<>();
    for (Ledger level = budget; level != null; level = level.parent) {
      levels.add(level);
    }
    List<Latecomers> passed = budget.line.passedUnder(levels);
    Shortage barrier = Overtaking.barrier(passed, byteSize, budget.name());
    if (barrier != null) {
      throw Refusal.ofReservation(budget, byteSize, barrier, null);
    }
    Ledger leaf = new Ledger(holder, Long.MAX_VALUE, budget);
    Result result;
    try {
      result = insist(byteSize, () -> leaf.withRelief(() -> leaf.charge(byteSize)));
    } catch (RuntimeException | Error fault) {
      // An eviction goes on after the charge is made.
      leaf.cancel();
      budget.line.wake();
      throw fault;
    }
    if (result.shortage() != null) {
      throw Refusal.ofReservation(budget, byteSize, result.shortage(), result.obstacle());
    }
    leaf.join(null);
    Overtaking overtaking = new Overtaking(passed, byteSize);
    return () -> {
      leaf.cancel();
      overtaking.end();
      budget.line.wake();
    };
  }

  /// Sets a limit, and frees what can be freed until it is met. What cannot is no error.
  public static void setLimit(Ledger budget, long limitBytes) {
    budget.setLimit(limitBytes);
    insist(0, () -> budget.withRelief(budget::overdraft));
  }

  private record Result(@Nullable Shortage shortage, @Nullable RuntimeException obstacle) {}

  private static Result insist(long byteSize, Claim.Attempt attempt) {
    Appeal appeal = new Appeal();
    try {
      while (true) {
        Claim claim = new Claim(null, byteSize, attempt, Urgency.NOW, null);
        Shortage shortage = claim.press();
        if (shortage == null || !appeal.ask(shortage, null)) {
          return new Result(shortage, claim.obstacle());
        }
      }
    } catch (InterruptedException interrupt) {
      throw Errand.cancelled(interrupt);
    }
  }
}
