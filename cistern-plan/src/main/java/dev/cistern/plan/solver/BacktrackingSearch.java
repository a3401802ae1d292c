package dev.cistern.plan.solver;

import dev.cistern.plan.solver.NogoodStore.Nogood;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/// Decides whether a problem's columns fit a capacity, by a depth-first search that learns from its
/// failures. Not thread-safe.
///
/// If any plan fits, then one fits in which no buffer can be lowered. So a buffer with the lowest
/// floor either lies on that floor, or rests on a buffer that is not placed yet. Those are the two
/// branches.
///
/// A [Conflict] explains each failure. The search backjumps over every step that the conflict does
/// not depend on. When both branches have failed, it resolves their two conflicts into one for the
/// state before them. A conflict that remains when all steps are undone proves that its buffers
/// cannot fit.
final class BacktrackingSearch {
  private sealed interface Step {
    int buffer();

    /// The state's mark before the step.
    int mark();
  }

  /// The first branch: the buffer lies on its floor.
  private record Placed(int buffer, int mark) implements Step {}

  /// The second branch: the buffer rests on one that is not placed yet. The first branch failed
  /// because of `reason`, which holds whenever the buffer is at `reasonLevel` or higher.
  private record Deferred(int buffer, int mark, Nogood reason, long reasonLevel) implements Step {}

  /// A forced step: at `blockedLevel` or higher the buffer no longer fits below the buffer `fixed`,
  /// so it goes above.
  private record AboveFixed(int buffer, int mark, int fixed, long blockedLevel) implements Step {}

  private final Problem problem;
  private final SearchState state;
  private final NogoodStore nogoods;
  private final BranchingHeuristic heuristic;
  private final Conflict conflict;
  private final Lookahead lookahead;
  private final Deque<Step> steps = new ArrayDeque<>();
  private final long unitsPerStep;
  private long capacityBytes;

  /// Whether the conflict was resolved from two others. Only such a conflict is worth storing,
  /// since the lookahead finds the rest by itself.
  private boolean isDerived;

  BacktrackingSearch(Problem problem, Overlaps overlaps, SplittableRandom random) {
    this.problem = problem;
    state = new SearchState(problem, overlaps);
    nogoods = new NogoodStore(state);
    heuristic = new BranchingHeuristic(state, random);
    conflict = new Conflict(problem.count);
    lookahead = new Lookahead(state, nogoods, heuristic, conflict);
    unitsPerStep = 2L + (problem.owner.length + problem.sections.count()) / 256;
  }

  /// Searches from the start, with the nogoods of earlier attempts, until `failures` branches have
  /// failed.
  SearchResult attempt(long capacityBytes, long failures, WorkBudget budget) {
    this.capacityBytes = capacityBytes;
    heuristic.restart();
    SearchResult result = explore(failures, budget);
    while (!steps.isEmpty()) {
      undo(steps.pop());
    }
    return result;
  }

  private SearchResult explore(long failures, WorkBudget budget) {
    boolean hasRoom = lookahead.hasRoom(capacityBytes);
    while (budget.spend(unitsPerStep)) {
      int mark;
      if (hasRoom) {
        int buffer = heuristic.choose(capacityBytes);
        if (buffer == BranchingHeuristic.NONE) {
          return new SearchResult.Feasible(state.floors.clone());
        }
        mark = state.mark();
        advance(buffer);
      } else if (!backjump()) {
        return new SearchResult.Infeasible(
            IntStream.range(0, conflict.size()).map(conflict::member).toArray());
      } else if (--failures < 0) {
        break;
      } else {
        mark = steps.element().mark();
      }
      hasRoom = lookahead.hasRoomSince(mark, capacityBytes);
    }
    return new SearchResult.Unknown();
  }

  private void advance(int buffer) {
    long offset = state.floors[buffer];
    state.findNeighbours(buffer);
    for (int i = 0; i < state.neighbourCount; i++) {
      int neighbour = problem.owner[state.neighbours[i]];
      long blockedLevel = problem.fixedOffset[neighbour] - state.ownHeights[i] + 1;
      if (problem.isFixed(neighbour) && offset >= blockedLevel) {
        steps.push(new AboveFixed(buffer, state.mark(), neighbour, blockedLevel));
        raiseWithDuplicates(
            buffer, problem.fixedOffset[neighbour] + problem.height[state.neighbours[i]]);
        return;
      }
    }
    steps.push(new Placed(buffer, state.mark()));
    state.setPlaced(buffer, true);
    for (int i = 0; i < state.neighbourCount; i++) {
      state.raise(problem.owner[state.neighbours[i]], offset + state.ownHeights[i]);
    }
  }

  /// Undoes steps up to the last placement that the conflict depends on, and takes its other
  /// branch. Returns false if there is none.
  private boolean backjump() {
    isDerived = false;
    while (!steps.isEmpty()) {
      Step step = steps.pop();
      undo(step);
      long unmetLevel = conflict.highestUnmet(state.floors);
      if (unmetLevel == 0) {
        continue;
      }
      switch (step) {
        case Placed placed -> {
          defer(placed.buffer, unmetLevel);
          return true;
        }
        case Deferred deferred -> resolve(deferred, unmetLevel);
        case AboveFixed aboveFixed -> {
          conflict.dropUnmet(state.floors);
          conflict.require(aboveFixed.buffer, aboveFixed.blockedLevel);
          conflict.require(aboveFixed.fixed, 0);
        }
      }
    }
    return false;
  }

  /// Takes the second branch. The first failed because placing the buffer on its floor raised other
  /// buffers to `unmetLevel`.
  private void defer(int buffer, long unmetLevel) {
    Nogood reason = conflict.toNogood(capacityBytes);
    if (isDerived) {
      nogoods.learn(reason);
    }
    long floor = state.floors[buffer];
    long reasonLevel =
        problem.isFreeRectangle(buffer)
            ? Math.min(floor, unmetLevel - problem.height[problem.firstColumn[buffer]])
            : floor;
    steps.push(new Deferred(buffer, state.mark(), reason, reasonLevel));
    long lowestSupport = capacityBytes + 1;
    state.findNeighbours(buffer);
    for (int i = 0; i < state.neighbourCount; i++) {
      int column = state.neighbours[i];
      lowestSupport =
          Math.min(lowestSupport, state.floors[problem.owner[column]] + problem.height[column]);
    }
    raiseWithDuplicates(buffer, lowestSupport);
  }

  /// Resolves the conflicts of both branches into one. The second conflict needs the buffer at
  /// `unmetLevel` or higher, which holds as long as no member that the buffer could rest on ends
  /// lower.
  private void resolve(Deferred step, long unmetLevel) {
    if (isDerived) {
      nogoods.learn(conflict.toNogood(capacityBytes));
    }
    isDerived = true;
    conflict.dropUnmet(state.floors);
    for (int i = 0; i < step.reason.members.length; i++) {
      int member = step.reason.members[i];
      long level = step.reason.levels[i];
      conflict.require(member, level > state.floors[member] ? 0 : level);
    }
    conflict.require(step.buffer, step.reasonLevel);
    // A neighbour that ends at or above `supportLevel` puts the buffer, once aligned, at
    // `unmetLevel` or higher, and so above its floor.
    long alignment = problem.alignment[step.buffer];
    long supportLevel = Problem.alignUp(unmetLevel, alignment) - alignment + 1;
    state.findNeighbours(step.buffer);
    for (int i = 0; i < state.neighbourCount; i++) {
      int column = state.neighbours[i];
      if (conflict.contains(problem.owner[column])) {
        conflict.require(problem.owner[column], supportLevel - problem.height[column]);
      }
    }
  }

  /// Duplicates are placed in index order to break symmetry, so no later duplicate can lie lower.
  private void raiseWithDuplicates(int buffer, long level) {
    do {
      state.raise(buffer++, level);
    } while (buffer < problem.count && problem.isDuplicateOfPrevious(buffer));
  }

  private void undo(Step step) {
    state.undoRaises(step.mark());
    if (step instanceof Placed) {
      state.setPlaced(step.buffer(), false);
    }
  }
}
