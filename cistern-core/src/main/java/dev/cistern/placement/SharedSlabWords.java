package dev.cistern.placement;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.concurrent.atomic.AtomicInteger;

/// A slab pool's state in native memory, where GPU kernels and other native code take and return
/// blocks too.
///
/// Once every superblock is closed, the segment can be detached and freed. Later accesses go to the
/// inherited array, in which every superblock is closed. Accesses in progress are counted so that
/// [#detach] can wait for them: closing a shared arena instead would make them throw.
public final class SharedSlabWords extends SlabWords {
  private static final int BASE_ADDRESS = 11;
  private static final int NATIVE_LANES = 12;
  private static final int FIRST_NATIVE_HINT = 13;

  /// Enough that a GPU's warps, some thousands, do not all compete for one header.
  private static final int MAX_NATIVE_LANES = 256;

  private static final VarHandle WORD = JAVA_LONG.arrayElementVarHandle();

  private final MemorySegment state;

  /// The number of accesses in progress. The sign bit is set once the segment is detached.
  private final AtomicInteger accesses = new AtomicInteger();

  SharedSlabWords(SlabGeometry shape, int lanes, MemorySegment state, long baseAddress) {
    super(shape, lanes);
    this.state = state;
    state.fill((byte) 0).copyFrom(MemorySegment.ofArray(words));
    state.setAtIndex(JAVA_LONG, BASE_ADDRESS, baseAddress);
    state.setAtIndex(JAVA_LONG, NATIVE_LANES, nativeLanes(shape));
    state.setAtIndex(JAVA_LONG, FIRST_NATIVE_HINT, words.length);
  }

  /// Returns the size of the segment that such a state needs.
  public static long byteSize(SlabGeometry shape, int lanes) {
    return (wordCount(shape, lanes) + (long) nativeLanes(shape) * HINTS_PER_LANE) * Long.BYTES;
  }

  /// Each lane starts a superblock for each class. This limits the lanes, so that together they
  /// start at most half of the superblocks.
  private static int nativeLanes(SlabGeometry shape) {
    int classes = shape.largestLog() - shape.smallestLog() + 1;
    return Math.clamp(shape.superblocks() / (2 * classes), 1, MAX_NATIVE_LANES);
  }

  @Override
  @SuppressWarnings("ThreadPriorityCheck") // The thread that it waits for may need the core.
  void detach() {
    accesses.addAndGet(Integer.MIN_VALUE);
    while (accesses.get() != Integer.MIN_VALUE) {
      Thread.yield();
    }
  }

  @Override
  long get(int word) {
    if (!enter()) {
      return super.get(word);
    }
    try {
      return (long) WORD.getVolatile(state, 0L, (long) word);
    } finally {
      accesses.decrementAndGet();
    }
  }

  @Override
  void advise(int word, long value) {
    if (enter()) {
      try {
        WORD.setOpaque(state, 0L, (long) word, value);
      } finally {
        accesses.decrementAndGet();
      }
    }
  }

  @Override
  boolean compareAndSet(int word, long expected, long value) {
    if (!enter()) {
      return super.compareAndSet(word, expected, value);
    }
    try {
      return WORD.compareAndSet(state, 0L, (long) word, expected, value);
    } finally {
      accesses.decrementAndGet();
    }
  }

  @Override
  long getAndAdd(int word, long amount) {
    if (!enter()) {
      return super.getAndAdd(word, amount);
    }
    try {
      return (long) WORD.getAndAdd(state, 0L, (long) word, amount);
    } finally {
      accesses.decrementAndGet();
    }
  }

  private boolean enter() {
    return accesses.getAndUpdate(count -> count < 0 ? count : count + 1) >= 0;
  }
}
