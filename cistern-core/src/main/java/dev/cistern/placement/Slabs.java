package dev.cistern.placement;

import java.util.Arrays;

/// Equal slabs, each divided into the slots of one size class. O(1). Not thread-safe.
///
/// Invariant: a slab is on its class's partial list exactly when it has a free slot.
public final class Slabs {
  /// No slab has this number.
  public static final int NONE = 0;

  private static final int INITIAL_ROWS = 8;

  private final int slabBytes;
  private final int wordsPerSlab;
  private final int[] firstWithRoom = new int[SizeClasses.COUNT];

  private long[] starts = new long[INITIAL_ROWS];
  private int[] tags = new int[INITIAL_ROWS];
  private int[] classes = new int[INITIAL_ROWS];
  private int[] freeCounts = new int[INITIAL_ROWS];
  private int[] previous = new int[INITIAL_ROWS];
  private int[] next = new int[INITIAL_ROWS];
  private long[] takenBits;

  private int capacity = INITIAL_ROWS;
  private int nextUnusedRow = 1;
  private int firstRecycledRow = NONE;

  public Slabs(int slabBytes) {
    this.slabBytes = slabBytes;
    wordsPerSlab = Math.ceilDiv(slabBytes / SizeClasses.SMALLEST_BYTES, Long.SIZE);
    takenBits = new long[INITIAL_ROWS * wordsPerSlab];
  }

  /// Makes sure that the next [#add] allocates nothing.
  public void makeRoom() {
    if (firstRecycledRow == NONE && nextUnusedRow == capacity) {
      int grown = Math.multiplyExact(capacity, 2);
      takenBits = Arrays.copyOf(takenBits, Math.multiplyExact(grown, wordsPerSlab));
      starts = Arrays.copyOf(starts, grown);
      tags = Arrays.copyOf(tags, grown);
      classes = Arrays.copyOf(classes, grown);
      freeCounts = Arrays.copyOf(freeCounts, grown);
      previous = Arrays.copyOf(previous, grown);
      next = Arrays.copyOf(next, grown);
      capacity = grown;
    }
  }

  /// Adds an empty slab, and stores the caller's `tag` with it.
  public int add(int sizeClass, long start, int tag) {
    makeRoom();
    int slab = firstRecycledRow;
    if (slab == NONE) {
      slab = nextUnusedRow++;
    } else {
      firstRecycledRow = next[slab];
    }
    starts[slab] = start;
    tags[slab] = tag;
    classes[slab] = sizeClass;
    freeCounts[slab] = slabBytes / SizeClasses.byteSize(sizeClass);
    addToPartialList(slab);
    return slab;
  }

  /// Returns a slab of the class that has a free slot, or [#NONE].
  public int withRoom(int sizeClass) {
    return firstWithRoom[sizeClass];
  }

  /// Takes the lowest free slot of a slab that has one, and returns its address.
  public long take(int slab) {
    int firstWord = slab * wordsPerSlab;
    int word = firstWord;
    while (takenBits[word] == -1) {
      word++;
    }
    int bit = Long.numberOfTrailingZeros(~takenBits[word]);
    takenBits[word] |= 1L << bit;
    if (--freeCounts[slab] == 0) {
      removeFromPartialList(slab);
    }
    long slot = ((long) (word - firstWord) << 6) + bit;
    return starts[slab] + slot * SizeClasses.byteSize(classes[slab]);
  }

  /// Frees a slot. If that empties the slab, removes it and returns true; its tag can still be read
  /// until the next [#add].
  public boolean give(int slab, long address) {
    int slotBytes = SizeClasses.byteSize(classes[slab]);
    int slot = (int) (address - starts[slab]) / slotBytes;
    takenBits[slab * wordsPerSlab + (slot >>> 6)] &= ~(1L << slot);
    if (freeCounts[slab]++ == 0) {
      addToPartialList(slab);
    }
    if ((freeCounts[slab] + 1) * slotBytes <= slabBytes) {
      return false;
    }
    removeFromPartialList(slab);
    next[slab] = firstRecycledRow;
    firstRecycledRow = slab;
    return true;
  }

  /// Returns the number that the slab was added with.
  public int tag(int slab) {
    return tags[slab];
  }

  private void addToPartialList(int slab) {
    int first = firstWithRoom[classes[slab]];
    previous[slab] = NONE;
    next[slab] = first;
    previous[first] = slab;
    firstWithRoom[classes[slab]] = slab;
  }

  private void removeFromPartialList(int slab) {
    previous[next[slab]] = previous[slab];
    if (previous[slab] == NONE) {
      firstWithRoom[classes[slab]] = next[slab];
    } else {
      next[previous[slab]] = next[slab];
    }
  }
}
