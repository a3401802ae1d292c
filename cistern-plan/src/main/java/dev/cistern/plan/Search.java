package dev.cistern.plan;

import dev.cistern.plan.Lessons.Lesson;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/// Decides whether a problem's columns fit a capacity, by a depth-first search that learns from its
/// failures. Not thread-safe.
///
/// If any plan fits, one does in which every buffer has sunk as far as it can. So a buffer with the
/// lowest floor either lies on that floor, or rests on a buffer that is not placed yet. Those are
/// the two branches.
///
/// A failure is explained by a [Conflict]. Backing up, the search passes over every step that the
/// conflict does not depend on, and joins the conflicts of two failed branches into one for the
/// state before them. A conflict that outlasts all steps is a proof that names its buffers.
final class Search {
  private sealed interface Step {
    int buffer();

    /// The board's mark before the step.
    int mark();
  }

  /// The buffer lies on its floor.
  private record Placed(int buffer, int mark) implements Step {}

  /// That failed for `reason`, given the buffer at `reasonLevel` or higher. So it rests on another.
  private record Lifted(int buffer, int mark, Lesson reason, long reasonLevel) implements Step {}

  /// At `blockedLevel` or higher the buffer cannot stay below a fixed one. So it is above that.
  private record Passed(int buffer, int mark, int fixed, long blockedLevel) implements Step {}

  private final Problem problem;
  private final Board board;
  private final Lessons lessons;
  private final Chooser chooser;
  private final Conflict conflict;
  private final Lookahead lookahead;
  private final Deque<Step> steps = new ArrayDeque<>();
  private final long unitsPerStep;
  private long capacityBytes;

  /// Whether the conflict was joined from two, and so says what the lookahead cannot see.
  private boolean isNews;

  Search(Problem problem, Overlaps overlaps, SplittableRandom random) {
    this.problem = problem;
    board = new Board(problem, overlaps);
    lessons = new Lessons(board);
    chooser = new Chooser(board, random);
    conflict = new Conflict(problem.count);
    lookahead = new Lookahead(board, lessons, chooser, conflict);
    unitsPerStep = 2L + (problem.owner.length + problem.sections.count()) / 256;
  }

  /// Searches from the start, with the lessons of earlier attempts, until `failures` branches have
  /// failed.
  Verdict attempt(long capacityBytes, long failures, Meter meter) {
    this.capacityBytes = capacityBytes;
    chooser.restart();
    Verdict verdict = explore(failures, meter);
    while (!steps.isEmpty()) {
      undo(steps.pop());
    }
    return verdict;
  }

  private Verdict explore(long failures, Meter meter) {
    boolean hasRoom = lookahead.hasRoom(capacityBytes);
    while (meter.spend(unitsPerStep)) {
      int mark;
      if (hasRoom) {
        int buffer = chooser.choose(capacityBytes);
        if (buffer == Chooser.NONE) {
          return new Verdict.Fits(board.floors.clone());
        }
        mark = board.mark();
        advance(buffer);
      } else if (!backUp()) {
        return new Verdict.Refuted(
            IntStream.range(0, conflict.size()).map(conflict::member).toArray());
      } else if (--failures < 0) {
        break;
      } else {
        mark = steps.element().mark();
      }
      hasRoom = lookahead.hasRoomSince(mark, capacityBytes);
    }
    return new Verdict.Open();
  }

  private void advance(int buffer) {
    long offset = board.floors[buffer];
    board.findRivals(buffer);
    for (int i = 0; i < board.rivalCount; i++) {
      int rival = problem.owner[board.rivals[i]];
      long blockedLevel = problem.fixedOffset[rival] - board.ownHeights[i] + 1;
      if (problem.isFixed(rival) && offset >= blockedLevel) {
        steps.push(new Passed(buffer, board.mark(), rival, blockedLevel));
        raiseWithTwins(buffer, problem.fixedOffset[rival] + problem.height[board.rivals[i]]);
        return;
      }
    }
    steps.push(new Placed(buffer, board.mark()));
    board.setPlaced(buffer, true);
    for (int i = 0; i < board.rivalCount; i++) {
      board.raise(problem.owner[board.rivals[i]], offset + board.ownHeights[i]);
    }
  }

  /// Undoes steps up to the last placement that the conflict depends on, and takes its other
  /// branch. Returns false if there is none.
  private boolean backUp() {
    isNews = false;
    while (!steps.isEmpty()) {
      Step step = steps.pop();
      undo(step);
      long unmetLevel = conflict.highestUnmet(board.floors);
      if (unmetLevel == 0) {
        continue;
      }
      switch (step) {
        case Placed placed -> {
          lift(placed.buffer, unmetLevel);
          return true;
        }
        case Lifted lifted -> join(lifted, unmetLevel);
        case Passed passed -> {
          conflict.dropUnmet(board.floors);
          conflict.require(passed.buffer, passed.blockedLevel);
          conflict.require(passed.fixed, 0);
        }
      }
    }
    return false;
  }

  /// Takes the second branch, after the buffer on its floor pushed others up to `unmetLevel`.
  private void lift(int buffer, long unmetLevel) {
    Lesson reason = conflict.toLesson(capacityBytes);
    if (isNews) {
      lessons.learn(reason);
    }
    long floor = board.floors[buffer];
    long reasonLevel =
        problem.isPlain(buffer)
            ? Math.min(floor, unmetLevel - problem.height[problem.firstColumn[buffer]])
            : floor;
    steps.push(new Lifted(buffer, board.mark(), reason, reasonLevel));
    long lowestRest = capacityBytes + 1;
    board.findRivals(buffer);
    for (int i = 0; i < board.rivalCount; i++) {
      int column = board.rivals[i];
      lowestRest =
          Math.min(lowestRest, board.floors[problem.owner[column]] + problem.height[column]);
    }
    raiseWithTwins(buffer, lowestRest);
  }

  /// Joins the conflicts of both branches. The second needed the buffer at `unmetLevel`, which
  /// holds as long as no member that it could rest on ends lower.
  private void join(Lifted step, long unmetLevel) {
    if (isNews) {
      lessons.learn(conflict.toLesson(capacityBytes));
    }
    isNews = true;
    conflict.dropUnmet(board.floors);
    for (int i = 0; i < step.reason.members.length; i++) {
      int member = step.reason.members[i];
      long level = step.reason.levels[i];
      conflict.require(member, level > board.floors[member] ? 0 : level);
    }
    conflict.require(step.buffer, step.reasonLevel);
    // Any end above this is aligned up to the level, and is above the buffer's floor.
    long alignment = problem.alignment[step.buffer];
    long restLevel = Problem.alignUp(unmetLevel, alignment) - alignment + 1;
    board.findRivals(step.buffer);
    for (int i = 0; i < board.rivalCount; i++) {
      int column = board.rivals[i];
      if (conflict.contains(problem.owner[column])) {
        conflict.require(problem.owner[column], restLevel - problem.height[column]);
      }
    }
  }

  /// Twins are placed in their order, so none of the later ones can be lower.
  private void raiseWithTwins(int buffer, long level) {
    do {
      board.raise(buffer++, level);
    } while (buffer < problem.count && problem.isTwinOfPrevious(buffer));
  }

  private void undo(Step step) {
    board.undoRaises(step.mark());
    if (step instanceof Placed) {
      board.setPlaced(step.buffer(), false);
    }
  }
}
