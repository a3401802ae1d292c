package dev.cistern.pool.reclaim;

import dev.cistern.pool.backing.Upstream;
import dev.cistern.pool.engine.Pool;
import dev.cistern.pool.limit.Shortage;
import org.jspecify.annotations.Nullable;

/// One request's calls on users' reclaimers. The caller holds no lock, and has no buffer in
/// transit, so a reclaimer may wait for any thread without closing a cycle.
public final class Appeal {
  /// A reclaimer that says it freed memory, and did not, must not keep the request here for ever.
  private static final int MAX_EMPTY_ANSWERS = 16;

  private int emptyAnswers;

  /// Returns whether the request is worth making again.
  public boolean ask(Shortage shortage, @Nullable Pool asker) {
    if (shortage.isFinal()) {
      return false;
    }
    for (Reclaimers.Own own : Reclaimers.ownFor(shortage.in(), asker)) {
      if (own.callers().add(Thread.currentThread())) {
        try {
          if (frees(own, shortage, asker)) {
            return true;
          }
        } finally {
          own.callers().remove(Thread.currentThread());
        }
      }
    }
    return false;
  }

  public boolean ask(Refusal denial) {
    return ask(denial.shortage, denial.allocator.pool);
  }

  private boolean frees(Reclaimers.Own own, Shortage shortage, @Nullable Pool asker) {
    long liveBefore = liveBytes(shortage, asker);
    if (own.reclaimer().reclaim(shortage.missingBytes()) <= 0) {
      return false;
    }
    emptyAnswers = liveBytes(shortage, asker) < liveBefore ? 0 : emptyAnswers + 1;
    return emptyAnswers < MAX_EMPTY_ANSWERS;
  }

  /// A backend that is a pool has live bytes of its own.
  private static long liveBytes(Shortage shortage, @Nullable Pool asker) {
    return shortage.in() instanceof Upstream && asker != null
        ? asker.withThoseBelow().stream().mapToLong(p -> p.live(p.root().quota).bytes()).sum()
        : Occupancy.liveBytes(shortage.in(), asker);
  }
}
