package dev.cistern.plan.solver;

import java.util.List;
import org.jspecify.annotations.Nullable;

/// What a [Solver] found. Nothing has checked the offsets yet.
///
/// @param offsets one for each buffer, in the order that the buffers were given
/// @param boundBytes a peak that no plan can go below
/// @param infeasibility the proof that no plan fits the capacity, if one was found
@SuppressWarnings("ArrayRecordComponent") // The array is handed over once, and never compared.
public record Solution(long[] offsets, long boundBytes, @Nullable Infeasibility infeasibility) {
  /// Buffers that exceed the capacity by themselves, largest first, and their fullest step.
  public record Infeasibility(long step, List<String> ids, String message) {}
}
