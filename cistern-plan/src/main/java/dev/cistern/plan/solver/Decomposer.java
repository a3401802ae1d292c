package dev.cistern.plan.solver;

import dev.cistern.plan.BufferLifetime;
import dev.cistern.plan.solver.Subproblem.Base;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.ObjLongConsumer;
import java.util.stream.IntStream;

/// Cuts a problem into subproblems at each point in time that no buffer crosses. The lowest peak
/// stays reachable.
///
/// A buffer that is live throughout a subproblem can be swapped with whatever lies below it, so it
/// goes to the bottom. The remaining buffers may then split further, as the steps of a model do
/// above its weights.
final class Decomposer {
  /// Each level is a pass over its buffers, and lifetimes may nest a million deep.
  private static final int MAX_LEVELS = 32;

  private final Problem whole;
  private final ObjLongConsumer<BufferLifetime> placed;
  private final Consumer<Subproblem> subproblems;

  private Decomposer(
      Problem whole, ObjLongConsumer<BufferLifetime> placed, Consumer<Subproblem> subproblems) {
    this.whole = whole;
    this.placed = placed;
    this.subproblems = subproblems;
  }

  /// Gives each buffer either to `placed`, with its offset, or to one of the `subproblems`.
  static void split(
      Problem whole, ObjLongConsumer<BufferLifetime> placed, Consumer<Subproblem> subproblems) {
    new Decomposer(whole, placed, subproblems)
        .cut(IntStream.range(0, whole.count).toArray(), Base.EMPTY, 0);
  }

  private void cut(int[] byStart, Base base, int level) {
    int from = 0;
    int end = 0;
    for (int i = 0; i < byStart.length; i++) {
      end = Math.max(end, whole.end[byStart[i]]);
      if (i + 1 == byStart.length || whole.start[byStart[i + 1]] >= end) {
        peel(Arrays.copyOfRange(byStart, from, i + 1), end, base, level);
        from = i + 1;
      }
    }
  }

  private void peel(int[] members, int end, Base base, int level) {
    boolean canShift = level < MAX_LEVELS;
    long alignment = 1;
    for (int buffer : members) {
      canShift &= whole.isFreeRectangle(buffer);
      alignment = Math.max(alignment, whole.alignment[buffer]);
    }
    List<BufferLifetime> layer = new ArrayList<>();
    IntStream.Builder rest = IntStream.builder();
    long topBytes = base.topBytes();
    for (int buffer : members) {
      boolean lasts = whole.start[buffer] == whole.start[members[0]] && whole.end[buffer] == end;
      if (canShift && lasts && whole.size[buffer] % alignment == 0) {
        layer.add(whole.buffers.get(buffer));
        placed.accept(whole.buffers.get(buffer), topBytes);
        topBytes += whole.size[buffer];
      } else {
        rest.add(buffer);
      }
    }
    if (!layer.isEmpty()) {
      cut(rest.build().toArray(), new Base(layer, topBytes, base), level + 1);
    } else if (members.length == whole.count) {
      subproblems.accept(new Subproblem(whole, base));
    } else {
      Problem problem = new Problem(IntStream.of(members).mapToObj(whole.buffers::get).toList());
      subproblems.accept(new Subproblem(problem, base));
    }
  }
}
