package dev.cistern.trace;

import java.util.Arrays;
import java.util.function.IntToLongFunction;

/// A list of longs that are 0 until they are set. Not thread-safe.
///
/// It is never copied whole to grow, and a run of zeros, or of zero upper halves, takes no memory.
/// So a reader pays only for the columns that its format fills.
final class LongColumn {
  /// A chunk of 256 KiB is below the size at which the garbage collector treats an array as
  /// humongous.
  private static final int CHUNK_BITS = 16;

  private static final int[] ZEROS = {};

  private static final class Halves {
    private int[][] chunks = {};

    int get(int index) {
      int chunk = index >>> CHUNK_BITS;
      int place = index - (chunk << CHUNK_BITS);
      return chunk < chunks.length && place < chunks[chunk].length ? chunks[chunk][place] : 0;
    }

    void set(int index, int value) {
      if (value == get(index)) {
        return;
      }
      int chunk = index >>> CHUNK_BITS;
      int place = index - (chunk << CHUNK_BITS);
      if (chunk >= chunks.length) {
        int known = chunks.length;
        chunks = Arrays.copyOf(chunks, chunk + 1);
        Arrays.fill(chunks, known, chunks.length, ZEROS);
      }
      if (place >= chunks[chunk].length) {
        chunks[chunk] = Arrays.copyOf(chunks[chunk], 2 * Integer.highestOneBit(place | 1));
      }
      chunks[chunk][place] = value;
    }
  }

  private final Halves lower = new Halves();
  private final Halves upper = new Halves();

  long get(int index) {
    return (long) upper.get(index) << Integer.SIZE | Integer.toUnsignedLong(lower.get(index));
  }

  void set(int index, long value) {
    lower.set(index, (int) value);
    upper.set(index, (int) (value >>> Integer.SIZE));
  }

  /// Returns each index's rank: a number below `count` that rises with the key, and is equal for
  /// equal keys. An array indexed by rank can then replace a map by key, in a twentieth of the
  /// memory.
  static int[] ranks(int count, IntToLongFunction keys) {
    long[] sorted = new long[count];
    Arrays.setAll(sorted, keys);
    Arrays.sort(sorted);
    int[] ranks = new int[count];
    Arrays.setAll(ranks, index -> Arrays.binarySearch(sorted, keys.applyAsLong(index)));
    return ranks;
  }

  /// Returns `indexes` in the order of their keys. Equal keys keep their order.
  static int[] sorted(int[] indexes, IntToLongFunction keys) {
    int[] ranks = ranks(indexes.length, place -> keys.applyAsLong(indexes[place]));
    int[] starts = new int[indexes.length + 1];
    for (int rank : ranks) {
      starts[rank + 1]++;
    }
    for (int rank = 1; rank < starts.length; rank++) {
      starts[rank] += starts[rank - 1];
    }
    int[] sorted = new int[indexes.length];
    for (int place = 0; place < indexes.length; place++) {
      sorted[starts[ranks[place]]++] = indexes[place];
    }
    return sorted;
  }
}
