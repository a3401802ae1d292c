package dev.cistern.pool.diagnostics;

import static dev.cistern.internal.Bytes.format;

import dev.cistern.MemoryExhaustedException;
import dev.cistern.MemoryExhaustedException.Reason;
import dev.cistern.internal.Bytes;
import dev.cistern.internal.Figures;
import dev.cistern.internal.Results;
import dev.cistern.internal.Shortfall;
import dev.cistern.pool.backing.Upstream;
import dev.cistern.pool.engine.Pool;
import dev.cistern.pool.jfr.Recorder;
import dev.cistern.pool.layout.AutoLayout;
import dev.cistern.pool.limit.ByteCount;
import dev.cistern.pool.limit.Constraint;
import dev.cistern.pool.limit.LimitNode;
import dev.cistern.pool.limit.Quota;
import dev.cistern.pool.limit.Rule;
import dev.cistern.pool.limit.Shortage;
import dev.cistern.pool.limit.TopOwners;
import dev.cistern.pool.reclaim.Refusal;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/// Turns a shortage into an exception that says what was asked, what is held, by whom, and what
/// would help.
public final class RefusalReport {
  private static final int MAX_NAMED = 5;

  private final long requestedBytes;
  private final Shortage shortage;
  private final Figures figures;
  private final TopOwners holders;
  private final @Nullable RuntimeException obstacle;

  /// The reason as it would be if the request could ever fit and had not waited.
  private final Reason kind;

  private RefusalReport(
      long requestedBytes,
      Shortage shortage,
      Reason kind,
      Figures figures,
      TopOwners holders,
      @Nullable RuntimeException obstacle) {
    this.obstacle = obstacle;
    this.requestedBytes = requestedBytes;
    this.shortage = shortage;
    this.kind = kind;
    this.figures = figures;
    this.holders = holders;
  }

  public static MemoryExhaustedException of(Refusal denial) {
    RefusalReport refusal = inPool(denial);
    return refusal.exception(
        denial.allocator.pool.upstream.recorder,
        refusal.asked(denial.allocator.quota),
        refusal.reason(),
        refusal.held());
  }

  public static MemoryExhaustedException afterWaiting(
      Refusal denial, Duration waited, boolean behind) {
    RefusalReport refusal = inPool(denial);
    String wait = " within " + Math.max(0, TimeUnit.MILLISECONDS.convert(waited)) + " ms";
    return refusal.exception(
        denial.allocator.pool.upstream.recorder,
        refusal.asked(denial.allocator.quota)
            + wait
            + (behind ? ", behind an earlier request" : ""),
        Reason.TIMEOUT,
        refusal.held());
  }

  public static MemoryExhaustedException ofReservation(
      LimitNode asker, long byteSize, Shortage shortage, @Nullable RuntimeException obstacle) {
    LimitNode full = shortage.in() instanceof LimitNode level ? level : asker;
    Reason kind = shortage.in() instanceof Rule rule ? rule.reason() : Reason.BUDGET;
    long usedBytes = full.usedBytes();
    Figures figures = new Figures(0, 0, full.limitBytes(), usedBytes, usedBytes, 0, 0, 1, 0);
    TopOwners holders = new TopOwners(full.holders());
    RefusalReport refusal = new RefusalReport(byteSize, shortage, kind, figures, holders, obstacle);
    return refusal.exception(
        Recorder.ofLimit(asker.name()),
        "Cannot reserve %s from budget \"%s\"".formatted(format(byteSize), asker.name()),
        refusal.reason(),
        format(usedBytes) + " of " + (kind == Reason.BUDGET ? "that" : "the budget") + " is used");
  }

  /// For a pool that is still being built, and has given back whatever it had taken.
  public static MemoryExhaustedException ofPreallocation(
      LimitNode own, long byteSize, Shortage shortage) {
    Figures figures = new Figures(0, 0, own.limitBytes(), 0, 0, 0, 0, 1, 0);
    Reason kind = kindOf(shortage, own);
    TopOwners holders =
        new TopOwners(kind == Reason.BUDGET ? ((LimitNode) shortage.in()).holders() : Map.of());
    RefusalReport refusal = new RefusalReport(byteSize, shortage, kind, figures, holders, null);
    return refusal.exception(
        Recorder.ofLimit(own.name()),
        "Cannot preallocate %s for pool \"%s\"".formatted(format(byteSize), own.name()),
        refusal.reason(),
        refusal.held());
  }

  private static Reason kindOf(Shortage shortage, LimitNode own) {
    return switch (shortage.in()) {
      case Quota _ -> Reason.QUOTA;
      case LimitNode limit -> limit.equals(own) ? Reason.LIMIT : Reason.BUDGET;
      case Upstream _ -> Reason.BACKEND;
      case Rule rule -> rule.reason();
      default -> throw new AssertionError(shortage);
    };
  }

  private static RefusalReport inPool(Refusal denial) {
    Pool pool = denial.allocator.pool;
    Shortage shortage = denial.shortage;
    Quota quota = shortage.in() instanceof Quota full ? full : pool.root().quota;
    Figures figures = pool.figures(quota);
    Reason kind = kindOf(shortage, pool.upstream.limit);
    Map<String, ByteCount> holders =
        kind == Reason.BUDGET
            ? ((LimitNode) shortage.in()).holders()
            : quota.holders(new ByteCount(figures.liveBytes(), figures.liveBuffers()));
    return new RefusalReport(
        denial.byteSize, shortage, kind, figures, new TopOwners(holders), denial.obstacle);
  }

  private Reason reason() {
    return shortage.isHopeless() ? Reason.TOO_LARGE : kind;
  }

  private String asked(Quota asker) {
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
                holders.isEmpty() ? "" : " Largest owners: " + holders.list(MAX_NAMED) + ".",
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
      return rule.violation();
    }
    if (kind == Reason.BACKEND) {
      if (!shortage.isHopeless()) {
        return ((Upstream) in).resource.describeShortage();
      }
      return shortage.missingBytes() > 0
          ? rounded + "it alone is more than the " + format(in.limitBytes()) + " of " + in.name()
          : "its size and alignment are more than any address space holds";
    }
    if (in instanceof LimitNode level && level.grant != null) {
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
    if (kind == Reason.BUDGET && shortage.in() instanceof LimitNode budget) {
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
    if (shortage.in() instanceof LimitNode level && level.grant != null) {
      return "Have it grant " + Bytes.formatAtLeast(sufficientBytes) + ", or " + less;
    }
    return "Raise the %s to %s, or %s"
        .formatted(
            kind == Reason.QUOTA ? "quota" : "limit", Bytes.formatAtLeast(sufficientBytes), less);
  }
}
