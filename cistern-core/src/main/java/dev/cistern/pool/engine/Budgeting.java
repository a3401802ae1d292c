package dev.cistern.pool.engine;

import dev.cistern.internal.Cleanup;
import dev.cistern.pool.diagnostics.RefusalReport;
import dev.cistern.pool.limit.BargingTicket;
import dev.cistern.pool.limit.LimitNode;
import dev.cistern.pool.limit.ParentGrant;
import dev.cistern.pool.limit.Shortage;
import dev.cistern.pool.reclaim.Arbitration;
import dev.cistern.pool.reclaim.Arbitrator;
import dev.cistern.pool.reclaim.Participant;
import dev.cistern.pool.reclaim.Refusal;
import dev.cistern.pool.reclaim.Requester;
import dev.cistern.pool.reclaim.WaitPolicy;
import java.util.concurrent.atomic.AtomicLong;

/// What a budget's owner does to it that may need buffers evicted or reclaimed.
public final class Budgeting {
  private Budgeting() {}

  /// Charges a budget for memory that no pool holds, and returns what ends the charge.
  public static Runnable reserve(LimitNode budget, String holder, long byteSize) {
    Requester requester = Requester.ofLimit(budget);
    Shortage shortage = budget.hopelessFor(byteSize);
    RefusalReport.throwIfAny(
        requester.refusalOf(byteSize, shortage != null ? shortage : requester.barrier(byteSize)));
    LimitNode leaf = new LimitNode(holder, Long.MAX_VALUE, budget);
    try {
      leaf.join(null);
      RefusalReport.throwIfAny(
          new LimitDemand(requester, byteSize, () -> leaf.charge(byteSize))
              .resolve(WaitPolicy.NOW));
      BargingTicket ticket = requester.pass(byteSize);
      return () -> {
        leaf.cancel();
        if (ticket != null) {
          ticket.end(byteSize);
        }
        requester.wakeWaiters();
      };
    } catch (RuntimeException | Error fault) {
      leaf.cancel();
      requester.wakeWaiters();
      throw fault;
    }
  }

  /// Sets a limit, and frees what can be freed until it is met. What cannot is no error.
  public static void setLimit(LimitNode budget, long limitBytes) {
    budget.setLimit(limitBytes);
    if (budget.overdraft() != null) {
      Cleanup.forEach(budget.members(), pool -> ((Participant) pool).scavenger.shed());
      Refusal _ =
          new LimitDemand(Requester.ofLimit(budget), 0, budget::overdraft).resolve(WaitPolicy.NOW);
    }
  }

  /// Returns up to `wantedBytes` to an outside parent, evicting if need be, and says how many. Each
  /// attempt takes what is free out of use at once, so that no request can get there first.
  public static long giveBack(ParentGrant grant, long wantedBytes) {
    long owedBytes = Math.min(wantedBytes, grant.grantedBytes());
    AtomicLong takenBytes = new AtomicLong();
    LimitDemand repayment =
        new LimitDemand(
            Requester.ofLimit(grant.granted()),
            0,
            () -> {
              long missingBytes =
                  owedBytes - takenBytes.addAndGet(grant.takeUnused(owedBytes - takenBytes.get()));
              return missingBytes == 0 ? null : new Shortage(grant.granted(), missingBytes);
            });
    try {
      Refusal _ = Arbitrator.resolve(Arbitration.background(repayment, null));
    } catch (InterruptedException _) {
      // The parent is in the middle of its own accounting, and must learn what it has got.
      Thread.currentThread().interrupt();
    } finally {
      grant.release(takenBytes.get());
    }
    return takenBytes.get();
  }
}
