package dev.cistern.pool.engine;

import dev.cistern.pool.diagnostics.RefusalReport;
import dev.cistern.pool.limit.BargingGuard;
import dev.cistern.pool.limit.BargingTicket;
import dev.cistern.pool.limit.Constraint;
import dev.cistern.pool.limit.LimitNode;
import dev.cistern.pool.limit.Shortage;
import dev.cistern.pool.reclaim.Appeal;
import dev.cistern.pool.reclaim.Claim;
import dev.cistern.pool.reclaim.Errand;
import dev.cistern.pool.reclaim.Urgency;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/// What a budget's owner does to it that may need buffers evicted or reclaimed.
public final class Budgeting {
  private Budgeting() {}

  /// Charges a budget for memory that no pool holds, and returns what ends the charge.
  public static Runnable reserve(LimitNode budget, String holder, long byteSize) {
    Shortage hopeless = budget.hopelessFor(byteSize);
    if (hopeless != null) {
      throw RefusalReport.ofReservation(budget, byteSize, hopeless, null);
    }
    List<Constraint> levels = new ArrayList<>();
    for (LimitNode level = budget; level != null; level = level.parent) {
      levels.add(level);
    }
    List<BargingGuard> passed = budget.waiters.passedUnder(levels);
    Shortage barrier = BargingTicket.barrier(passed, byteSize, budget.name());
    if (barrier != null) {
      throw RefusalReport.ofReservation(budget, byteSize, barrier, null);
    }
    LimitNode leaf = new LimitNode(holder, Long.MAX_VALUE, budget);
    Result result;
    try {
      result = insist(byteSize, () -> leaf.withRelief(() -> leaf.charge(byteSize)));
    } catch (RuntimeException | Error fault) {
      // An eviction goes on after the charge is made.
      leaf.cancel();
      budget.waiters.wake();
      throw fault;
    }
    if (result.shortage() != null) {
      throw RefusalReport.ofReservation(budget, byteSize, result.shortage(), result.obstacle());
    }
    leaf.join(null);
    BargingTicket overtaking = new BargingTicket(passed, byteSize);
    return () -> {
      leaf.cancel();
      overtaking.end();
      budget.waiters.wake();
    };
  }

  /// Sets a limit, and frees what can be freed until it is met. What cannot is no error.
  public static void setLimit(LimitNode budget, long limitBytes) {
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
