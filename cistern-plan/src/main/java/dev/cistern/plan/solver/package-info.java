/// The algorithms behind the planner. Not exported. Start at [dev.cistern.plan.solver.Solver].
///
/// Of the rest of Cistern, this package may use only the value type
/// [dev.cistern.plan.BufferLifetime]. It touches no memory, and only `Workers` starts threads or
/// reads a clock. The checker of plans stays outside, so that it can share no code with the solver.
///
/// `Decomposer` cuts a `Problem` into independent `Subproblem`s, each with a first plan from
/// `Skyline`. Every worker then takes the subproblem that sets the peak, and its `Portfolio` shares
/// the work among these methods:
///
/// | Method | Does | Proves bounds |
/// |---|---|---|
/// | `IteratedSkyline` | repeats the greedy skyline with adjusted priorities | no |
/// | `BacktrackingSearch` | searches depth first, with backjumping and learnt nogoods | yes |
/// | `WindowSearch` | runs that search on a window of time in a long plan | no |
/// | `PairSearch` | orders colliding pairs, for buffers that can interlock | yes |
///
/// Time runs left to right and offsets bottom to top. A *section* is a step that matters
/// (`Sections`). A *piece* is the bytes that a buffer holds over a run of steps, and a *column* is
/// a piece extended down to its buffer's offset. A buffer's *floor* is the lowest offset still open
/// to it. Two columns are *neighbours* if they share a section.
@NullMarked
package dev.cistern.plan.solver;

import org.jspecify.annotations.NullMarked;
