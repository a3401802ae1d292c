package dev.cistern.cli.report;

import dev.cistern.trace.Trace;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/// Maps a trace's addresses to positions on the map's vertical axis, and leaves out the wide gaps
/// that no buffer ever touches. Unlike 64-bit addresses, the positions fit in JavaScript's numbers.
///
/// @param positions each buffer's position, or -1 for a buffer without an address
/// @param starts the position at which each remaining address range begins
/// @param addresses the address at each of `starts`, in decimal
@SuppressWarnings("ArrayRecordComponent") // It is never compared.
record AddressAxis(long[] positions, List<Long> starts, List<String> addresses, long extent) {
  /// Leaves out every untouched gap of more than `maxGapBytes`.
  static AddressAxis of(Trace trace, IntFunction<OptionalLong> addressOf, long maxGapBytes) {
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
      positions[id] = saturatedSum(starts.getLast(), address - base);
      if (address - base < 0 || positions[id] - extent > maxGapBytes) {
        base = address;
        positions[id] = extent;
        starts.add(extent);
        addresses.add(Long.toUnsignedString(address));
      }
      extent = Math.max(extent, saturatedSum(positions[id], trace.byteSize(id)));
    }
    return new AddressAxis(positions, starts, addresses, extent);
  }

  private static long saturatedSum(long one, long other) {
    return other > Long.MAX_VALUE - one ? Long.MAX_VALUE : one + other;
  }
}
