package dev.cistern.cli;

import dev.cistern.trace.Trace;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/// Lays a trace's addresses along the side of the map, without the wide stretches that no buffer
/// ever touches. Its positions are also small enough for JavaScript's numbers, as addresses are
/// not.
///
/// @param positions by buffer; -1 for one without an address
/// @param starts the position at which each stretch that is kept begins
/// @param addresses the address at each of `starts`, in decimal
@SuppressWarnings("ArrayRecordComponent") // It is never compared.
record AddressAxis(long[] positions, List<Long> starts, List<String> addresses, long extent) {
  /// Leaves out every untouched stretch of more than `widestGapBytes`.
  static AddressAxis of(Trace trace, IntFunction<OptionalLong> addressOf, long widestGapBytes) {
    long[] positions = new long[trace.bufferCount()];
    Arrays.fill(positions, -1);
    List<Integer> lowestFirst =
        IntStream.range(0, trace.bufferCount())
            .filter(id -> trace.byteSize(id) > 0 && addressOf.apply(id).isPresent())
            .boxed()
            .sorted(
                Comparator.comparing(id -> addressOf.apply(id).getAsLong(), Long::compareUnsigned))
            .toList();
    List<Long> starts = new ArrayList<>(List.of(0L));
    List<String> addresses = new ArrayList<>(List.of("0"));
    long base = 0;
    long extent = 0;
    for (int id : lowestFirst) {
      long address = addressOf.apply(id).getAsLong();
      positions[id] = sum(starts.getLast(), address - base);
      if (address - base < 0 || positions[id] - extent > widestGapBytes) {
        base = address;
        positions[id] = extent;
        starts.add(extent);
        addresses.add(Long.toUnsignedString(address));
      }
      extent = Math.max(extent, sum(positions[id], trace.byteSize(id)));
    }
    return new AddressAxis(positions, starts, addresses, extent);
  }

  private static long sum(long one, long other) {
    return other > Long.MAX_VALUE - one ? Long.MAX_VALUE : one + other;
  }
}
