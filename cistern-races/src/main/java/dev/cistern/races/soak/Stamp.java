package dev.cistern.races.soak;

import dev.cistern.MemoryBuffer;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.SplittableRandom;

/// What some memory should contain: a stretch of fixed noise. No two stretches are alike, so bytes
/// that are another buffer's, stale or shifted all show.
record Stamp(MemorySegment bytes) {
  static final int MAX_BYTES = 5 << 19;

  private static final int STARTS = 1 << 20;
  private static final MemorySegment NOISE = noise();
  private static final MemorySegment ZEROES = Arena.global().allocate(MAX_BYTES);

  static Stamp random(SplittableRandom random, long byteSize) {
    return new Stamp(NOISE.asSlice(random.nextInt(STARTS), byteSize));
  }

  static Stamp zeroes(long byteSize) {
    return new Stamp(ZEROES.asSlice(0, byteSize));
  }

  Stamp slice(long offset, long byteSize) {
    return new Stamp(bytes.asSlice(offset, byteSize));
  }

  void check(Checker checker, MemorySegment actual, Object where) {
    long offset = bytes.mismatch(actual);
    if (offset >= 0) {
      checker.fail("A wrong byte at %d of %d in %s.".formatted(offset, bytes.byteSize(), where));
    }
  }

  void check(Checker checker, MemoryBuffer buffer) {
    MemorySegment copy = MemorySegment.ofArray(new byte[Math.toIntExact(buffer.byteSize())]);
    buffer.copyTo(copy);
    check(checker, copy, buffer);
  }

  private static MemorySegment noise() {
    byte[] bytes = new byte[STARTS + MAX_BYTES];
    new SplittableRandom(0).nextBytes(bytes);
    return Arena.global().allocateFrom(ValueLayout.JAVA_BYTE, bytes);
  }
}
