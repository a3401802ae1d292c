package dev.cistern.pool.engine;

import static dev.cistern.internal.Bytes.format;

import dev.cistern.MemoryExhaustedException;
import dev.cistern.MemoryExhaustedException.Reason;
import dev.cistern.internal.Bytes;
import dev.cistern.internal.Figures;
import dev.cistern.internal.Results;
import dev.cistern.internal.Shortfall;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/// Turns a shortage into an exception that says what was asked, what is held, by whom, and what
/// would help.
final class Refusal {
  private static final int MOST_NAMED = 5;

  private final long requestedBytes;
  private final Shortage shortage;
  private final Figures figures;
  private final Holders holders;
  private final @Nullable RuntimeException obstacle;

  /// The reason as it would be if the request could ever fit and had not waited.
  private final Reason kind;

  private Refusal(
      long requestedBytes,
      Shortage shortage,
      Reason kind,
      Figures figures,
      Holders holders,
      @Nullable RuntimeException obstacle) {
    this.obstacle = obstacle;
    this.requestedBytes = requestedBytes;
    this.shortage = shortage;
    this.kind = kind;
    this.figures = figures;
    this.holders = holders;
  }

  static MemoryExhaustedException of(Denial denial) {
    Refusal refusal = inPool(denial);
    return refusal.exception(
        denial.allocator.pool.backend.recorder,
        refusal.asked(denial.allocator.account),
        refusal.reason(),
        refusal.held());
  }

  static MemoryExhaustedException afterWaiting(Denial denial, Duration waited, boolean behind) {
    Refusal refusal = inPool(denial);
    String wait = " within " + Math.max(0, TimeUnit.MILLISECONDS.convert(waited)) + " ms";
    return refusal.exception(
        denial.allocator.pool.backend.recorder,
        refusal.asked(denial.allocator.account)
            + wait
            + (behind ? ", behind an earlier request" : ""),
        Reason.TIMEOUT,
        refusal.held());
  }

  static MemoryExhaustedException ofReservation(
      Ledger asker, long byteSize, Shortage shortage, @Nullable RuntimeException obstacle) {
    Ledger full = shortage.in() instanceof Ledger level ? level : asker;
    Reason kind = shortage.in() instanceof Rule rule ? rule.reason() : Reason.BUDGET;
    long usedBytes = full.usedBytes();
    Figures figures = new Figures(0, 0, full.limitBytes(), usedBytes, usedBytes, 0, 0, 1, 0);
    Holders holders = new Holders(full.holders());
    Refusal refusal = new Refusal(byteSize, shortage, kind, figures, holders, obstacle);
    return refusal.exception(
        Recorder.ofLimit(asker.name()),
        "Cannot reserve %s from budget \"%s\"".formatted(format(byteSize), asker.name()),
        refusal.reason(),
        format(usedBytes) + " of " + (kind == Reason.BUDGET ? "that" : "the budget") + " is used");
  }

  /// For a pool that is still being built, and has given back whatever it had taken.
  static MemoryExhaustedException ofPreallocation(Ledger own, long byteSize, Shortage shortage) {
    Figures figures = new Figures(0, 0, own.limitBytes(), 0, 0, 0, 0, 1, 0);
    Reason kind = kindOf(shortage, own);
    Holders holders =
        new Holders(kind == Reason.BUDGET ? ((Ledger) shortage.in()).holders() : Map.of());
    Refusal refusal = new Refusal(byteSize, shortage, kind, figures, holders, null);
    return refusal.exception(
        Recorder.ofLimit(own.name()),
        "Cannot preallocate %s for pool \"%s\"".formatted(format(byteSize), own.name()),
        refusal.reason(),
        refusal.held());
  }

  private static Reason kindOf(Shortage shortage, Ledger own) {
    return switch (shortage.in()) {
      case Account _ -> Reason.QUOTA;
      case Ledger ledger -> ledger.equals(own) ? Reason.LIMIT : Reason.BUDGET;
      case Backend _ -> Reason.BACKEND;
      case Rule rule -> rule.reason();
    };
  }

  private static Refusal inPool(Denial denial) {
    Pool pool = denial.allocator.pool;
    Shortage shortage = denial.shortage;
    Account account = shortage.in() instanceof Account quota ? quota : pool.root().account;
    Figures figures = pool.figures(account);
    Reason kind = kindOf(shortage, pool.backend.ledger);
    Map<String, Tally> holders =
        kind == Reason.BUDGET
            ? ((Ledger) shortage.in()).holders()
            : account.holders(new Tally(figures.liveBytes(), figures.liveBuffers()));
    return new Refusal(
        denial.byteSize, shortage, kind, figures, new Holders(holders), denial.obstacle);
  }

  private Reason reason() {
    return shortage.isHopeless() ? Reason.TOO_LARGE : kind;
  }

  private String asked(Account asker) {
    return "Cannot allocate " + format(requestedBytes) + " from " + asker;
  }

  private MemoryExhaustedException exception(
      Recorder recorder, String asked, Reason reason, String held) {
    Constraint in = shortage.in();
    long sufficientBytes = Bytes.saturatedSum(in.limitBytes(), shortage.missingBytes());
    if (kind == Reason.LIMIT || kind == Reason.BUDGET) {
      sufficientBytes = AutoLayout.limitThatHolds(sufficientBytes, figures.pageBytes());
    }
    String message =
        "%s: %s. %s.%s%s %s."
            .formatted(
                asked,
                cause(),
                held,
                holders.isEmpty() ? "" : " Largest owners: " + holders.list(MOST_NAMED) + ".",
                obstacle == null ? "" : " Spilling failed: " + sentenceOf(obstacle),
                remedy(sufficientBytes));
    MemoryExhaustedException exception =
        Results.make(
            MemoryExhaustedException.class,
            message,
            reason,
            new Shortfall(
                requestedBytes,
                in.name(),
                in.limitBytes(),
                sufficientBytes,
                figures,
                holders.bytesByName()));
    if (obstacle != null) {
      exception.initCause(obstacle);
    }
    return recorder.refused(exception);
  }

  private static String sentenceOf(RuntimeException fault) {
    String words = Objects.requireNonNullElse(fault.getMessage(), fault.toString());
    return words.endsWith(".") ? words : words + ".";
  }

  private String cause() {
    Constraint in = shortage.in();
    String rounded = requestedBytes > in.limitBytes() ? "" : "rounded up as the pool needs, ";
    if (in instanceof Rule rule) {
      return rule.breach();
    }
    if (kind == Reason.BACKEND) {
      if (!shortage.isHopeless()) {
        return ((Backend) in).resource.describeShortage();
      }
      return shortage.missingBytes() > 0
          ? rounded + "it alone is more than the " + format(in.limitBytes()) + " of " + in.name()
          : "its size and alignment are more than any address space holds";
    }
    if (in instanceof Ledger level && level.credit != null) {
      return in.name() + " grants no more than " + format(in.limitBytes());
    }
    String limit =
        switch (kind) {
          case QUOTA -> "the quota of \"" + in.name() + "\"";
          case BUDGET -> "the limit of budget \"" + in.name() + "\"";
          default -> "the pool's limit";
        };
    if (!shortage.isHopeless()) {
      return "it would pass " + limit + ", " + format(in.limitBytes());
    }
    return rounded + "it alone is more than " + limit + ", " + format(in.limitBytes());
  }

  private String held() {
    if (kind == Reason.QUOTA) {
      return format(figures.liveBytes()) + " of that is live";
    }
    if (kind == Reason.BUDGET && shortage.in() instanceof Ledger budget) {
      return format(budget.usedBytes()) + " of that is used";
    }
    long restBytes =
        figures.heldBytes() - figures.liveBytes() - figures.cachedBytes() - figures.pendingBytes();
    return "The pool holds %s: %s live, %s cached, %s waiting on a queue%s"
        .formatted(
            format(figures.heldBytes()),
            format(figures.liveBytes()),
            format(figures.cachedBytes()),
            format(figures.pendingBytes()),
            restBytes > 0 ? ", " + format(restBytes) + " in padding and holes" : "");
  }

  private String remedy(long sufficientBytes) {
    String less = shortage.isHopeless() ? "ask for less" : "close some buffers";
    if (shortage.in() instanceof Rule rule) {
      return kind == Reason.STRATEGY ? rule.remedy() + ", or " + less : rule.remedy();
    }
    if (kind == Reason.BACKEND) {
      return shortage.isHopeless()
          ? "Ask for less"
          : "Close some buffers, or free that memory elsewhere";
    }
    if (shortage.in() instanceof Ledger level && level.credit != null) {
      return "Have it grant " + Bytes.formatAtLeast(sufficientBytes) + ", or " + less;
    }
    return "Raise the %s to %s, or %s"
        .formatted(
            kind == Reason.QUOTA ? "quota" : "limit", Bytes.formatAtLeast(sufficientBytes), less);
  }
}
