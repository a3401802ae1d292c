package dev.cistern.plan;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.SplittableRandom;
import org.jspecify.annotations.Nullable;

/// One thread's methods for one part, and the sharing of work among them. Not thread-safe.
///
/// The method that last lowered the peak gets the largest share.
final class Portfolio {
  /// The failed branches in the shortest attempt of a search.
  private static final int FAILURES = 100;

  /// How many times as much work the leading method gets as each of the others.
  private static final int LEAD = 4;

  /// One way to improve a part, and the work that it has had, over its share.
  private static final class Method {
    private final Turn turn;
    private long turns;
    private double charge;

    Method(Turn turn) {
      this.turn = turn;
    }
  }

  @FunctionalInterface
  private interface Turn {
    void take(long goalBytes, long length, Meter meter);
  }

  private final Job job;
  private final Part part;
  private final SplittableRandom random;
  private final List<Method> methods = new ArrayList<>();
  private Method leader;
  private @Nullable Search search;
  private @Nullable PairSearch pairSearch;

  /// Where columns overstate the pieces: a capacity that they cannot fit, though the pieces may.
  private long tooLowForColumns = -1;

  Portfolio(Job job, Part part, SplittableRandom random) {
    this.job = job;
    this.part = part;
    this.random = random;
    Rebuilder rebuilder = new Rebuilder(part, random);
    methods.add(new Method((goalBytes, _, meter) -> rebuilder.round(goalBytes, meter)));
    if (Mender.suits(part.problem)) {
      methods.add(new Method(new Mender(part, random)::round));
    }
    if (Overlaps.areAffordable(part.problem)) {
      methods.add(new Method(this::aimBelowBest));
      // A tight capacity prunes so well that the goal is often the easiest to reach.
      methods.add(new Method(this::aim));
    }
    leader = methods.getLast();
  }

  /// Gives one turn to the method that has had the least of its share.
  void takeTurn(Meter meter) {
    long goalBytes = job.goalBytes() - part.plinth.topBytes();
    long peakBytes = part.peakBytes();
    if (peakBytes <= goalBytes) {
      return;
    }
    Method method = Collections.min(methods, Comparator.comparingDouble(each -> each.charge));
    long spentBefore = meter.spent();
    method.turn.take(goalBytes, Meter.luby(++method.turns), meter);
    meter.spend(1);
    method.charge += (double) (meter.spent() - spentBefore) / (method.equals(leader) ? LEAD : 1);
    if (part.peakBytes() < peakBytes && !job.hasCapacity()) {
      leader = method;
    }
  }

  /// Half of the steps down are a single byte, since that is how a plan is proven optimal.
  private void aimBelowBest(long goalBytes, long length, Meter meter) {
    double share = Math.max(0, random.nextDouble(-1, 1));
    long peakBytes = part.peakBytes();
    long stepBytes = 1 + (long) (share * share * (double) (peakBytes - goalBytes));
    aim(Math.max(goalBytes, peakBytes - stepBytes), length, meter);
  }

  private void aim(long capacityBytes, long length, Meter meter) {
    Problem problem = part.problem;
    if (capacityBytes > tooLowForColumns) {
      if (search == null) {
        search = new Search(problem, part.overlaps(), random);
      }
      Verdict verdict = search.attempt(capacityBytes, FAILURES * length, meter);
      if (verdict instanceof Verdict.Refuted && !problem.exact) {
        tooLowForColumns = capacityBytes;
      } else {
        report(verdict, capacityBytes);
      }
    } else if (PairSearch.isAffordable(problem)) {
      if (pairSearch == null) {
        pairSearch = new PairSearch(problem, random);
      }
      report(pairSearch.attempt(capacityBytes, 10 * FAILURES * length, meter), capacityBytes);
    }
  }

  private void report(Verdict verdict, long capacityBytes) {
    switch (verdict) {
      case Verdict.Fits(long[] offsets) -> part.offer(offsets);
      case Verdict.Refuted(int[] culprits) -> job.prove(part.bound(capacityBytes, culprits));
      case Verdict.Open() -> {}
    }
  }
}
