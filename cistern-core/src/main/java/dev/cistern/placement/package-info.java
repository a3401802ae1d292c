/// Algorithms that decide where ranges go. Not exported.
///
/// They work on bare numbers, keep their state in primitive arrays and never touch the memory, so
/// they serve every backend. Only [dev.cistern.placement.Superblocks] is thread-safe.
///
/// Of Cistern it may use only `dev.cistern.internal`.
@NullMarked
package dev.cistern.placement;

import org.jspecify.annotations.NullMarked;
