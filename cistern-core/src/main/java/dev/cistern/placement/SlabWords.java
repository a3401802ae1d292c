package dev.cistern.placement;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.Arrays;

/// The layout of a slab pool's state in one array of 64-bit words, and atomic access to those
/// words. `docs/slab-state.md` is the specification; code that is not Java reads the same words.
sealed class SlabWords permits SharedSlabWords {
  static final int LAYOUT_VERSION = 1;

  /// A header is `requestedBytes << 32 | usedBlocks << 6 | tag`. The tag is the class plus one, and
  /// the whole header is 0 while the superblock has no memory.
  static final long CLOSED = 0;

  private static final int COUNT_SHIFT = 6;
  private static final int BYTES_SHIFT = 32;

  /// Words that different threads write are kept a cache line apart.
  private static final int LINE_WORDS = 8;

  private static final int PREAMBLE_WORDS = 24;
  static final int HINTS_PER_LANE = 32;
  private static final VarHandle WORD = MethodHandles.arrayElementVarHandle(long[].class);

  /// Holds one more than the highest superblock that has ever been open.
  static final int REACH = 10;

  final long[] words;
  private final int mapWords;
  private final int smallestLog;
  private final int laneWords;
  private final int firstRecord;
  private final int recordWords;

  SlabWords(SlabGeometry shape, int lanes) {
    smallestLog = shape.smallestLog();
    mapWords = mapWordsOf(shape);
    laneWords = laneWordsOf(shape);
    firstRecord = firstRecordOf(shape, lanes);
    recordWords = recordWordsOf(shape);
    long[] preamble = {
      LAYOUT_VERSION,
      shape.superblocks(),
      shape.superblockLog(),
      smallestLog,
      shape.largestLog(),
      lanes,
      laneWords,
      mapWords,
      firstRecord,
      recordWords
    };
    words = Arrays.copyOf(preamble, wordCount(shape, lanes));
  }

  static int wordCount(SlabGeometry shape, int lanes) {
    return firstRecordOf(shape, lanes) + shape.superblocks() * recordWordsOf(shape);
  }

  private static int mapWordsOf(SlabGeometry shape) {
    return Math.ceilDiv(shape.superblocks(), Long.SIZE);
  }

  private static int laneWordsOf(SlabGeometry shape) {
    int maps = shape.largestLog() - shape.smallestLog() + 2;
    return HINTS_PER_LANE + maps * mapWordsOf(shape) + LINE_WORDS;
  }

  private static int firstRecordOf(SlabGeometry shape, int lanes) {
    return PREAMBLE_WORDS + lanes * laneWordsOf(shape);
  }

  private static int recordWordsOf(SlabGeometry shape) {
    return 3 + Math.ceilDiv(shape.blocksOf(shape.smallestLog()), Long.SIZE) + LINE_WORDS;
  }

  static long emptyHeader(int sizeClass) {
    return sizeClass + 1L;
  }

  /// Returns what one block of `requestedBytes` adds to a header.
  static long oneBlock(long requestedBytes) {
    return requestedBytes << BYTES_SHIFT | 1 << COUNT_SHIFT;
  }

  /// Returns the class, which is -1 for [#CLOSED].
  static int classIn(long header) {
    return ((int) header & ((1 << COUNT_SHIFT) - 1)) - 1;
  }

  static int blocksIn(long header) {
    return (int) header >>> COUNT_SHIFT;
  }

  static long bytesIn(long header) {
    return header >>> BYTES_SHIFT;
  }

  static boolean isEmpty(long header) {
    return header != CLOSED && blocksIn(header) == 0;
  }

  int hint(int lane, int sizeClass) {
    return PREAMBLE_WORDS + lane * laneWords + sizeClass;
  }

  int emptyMap(int lane) {
    return hint(lane, HINTS_PER_LANE);
  }

  int roomMap(int lane, int sizeClass) {
    return emptyMap(lane) + (1 + sizeClass - smallestLog) * mapWords;
  }

  int header(int superblock) {
    return firstRecord + superblock * recordWords;
  }

  static int owner(int header) {
    return header + 1;
  }

  static int cursor(int header) {
    return header + 2;
  }

  static int bits(int header) {
    return header + 3;
  }

  /// Returns once no thread touches, or will touch, memory that the caller supplied.
  void detach() {}

  long get(int word) {
    return (long) WORD.getVolatile(words, word);
  }

  /// An opaque write, with no ordering. It is only for hints, owners and cursors, where a stale
  /// value is harmless.
  void advise(int word, long value) {
    WORD.setOpaque(words, word, value);
  }

  boolean compareAndSet(int word, long expected, long value) {
    return WORD.compareAndSet(words, word, expected, value);
  }

  long getAndAdd(int word, long amount) {
    return (long) WORD.getAndAdd(words, word, amount);
  }
}
