package dev.cistern.testing;

import static dev.cistern.testing.Sizes.KIB;
import static dev.cistern.testing.Sizes.MIB;
import static dev.cistern.testing.Stamps.stamped;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.cistern.Allocator;
import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.MemoryExhaustedException.Reason;
import dev.cistern.Request;
import dev.cistern.pool.MemoryPool;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.atomic.AtomicReferenceArray;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * What every strategy must do on every backend. Extend it, and say how to build the pool. Each test
 * ends by showing that nothing is live and that closing the pool gives everything back.
 */
public abstract class PoolContract {
  protected static final long LIMIT_BYTES = 32 * MIB;

  /** The largest buffer that these tests expect to get. */
  protected static final long LARGEST_BYTES = 2 * MIB;

  protected MemoryPool pool;

  /** Returns a builder with its resource and strategy set. */
  protected abstract MemoryPool.Builder builder();

  /** Tells whether the pool is meant to keep memory that nothing uses. */
  protected boolean keepsItsMemory() {
    return false;
  }

  @BeforeEach
  final void buildPool() {
    pool = builder().name("contract").limit(LIMIT_BYTES).build();
  }

  @AfterEach
  final void everythingComesBack() {
    assertThat(pool.stats().liveBytes()).isZero();
    assertThat(pool.stats().peakHeldBytes()).isLessThanOrEqualTo(LIMIT_BYTES);
    pool.close();
    assertThat(pool.stats().heldBytes()).isZero();
  }

  @Test
  final void anEmptyBufferHoldsNoMemory() {
    long heldBytes = pool.stats().heldBytes();
    try (MemoryBuffer empty = pool.allocate(0);
        MemoryBuffer zeroed = pool.allocate(Request.of(0).zeroed().dedicated());
        MemoryBuffer slice = empty.slice(0, 0)) {
      empty.copyTo(zeroed);
      assertThat(Stamps.bytesOf(stamped(slice, 1))).isEmpty();
      assertThat(pool.stats().liveBuffers()).isEqualTo(2);
      assertThat(pool.stats().heldBytes()).isEqualTo(heldBytes);
    }
  }

  @Test
  final void badArgumentsChangeNothing() {
    assertThatIllegalArgumentException().isThrownBy(() -> pool.allocate(-1));
    assertThatIllegalArgumentException().isThrownBy(() -> pool.tryAllocate(Long.MIN_VALUE));
    assertThatIllegalArgumentException().isThrownBy(() -> pool.child("child", -1));
    assertThatIllegalArgumentException().isThrownBy(() -> Request.of(8).aligned(24));
    assertThatIllegalArgumentException().isThrownBy(() -> Request.of(8).aligned(0));
    try (MemoryBuffer buffer = pool.allocate(100)) {
      assertThatIndexOutOfBoundsException().isThrownBy(() -> buffer.slice(1, 100));
      assertThatIndexOutOfBoundsException().isThrownBy(() -> buffer.slice(-1, 1));
      assertThatIndexOutOfBoundsException().isThrownBy(() -> buffer.slice(1, Long.MAX_VALUE));
      assertThatIndexOutOfBoundsException()
          .isThrownBy(() -> buffer.copyFrom(MemorySegment.ofArray(new byte[101])));
      assertThatIndexOutOfBoundsException()
          .isThrownBy(() -> buffer.copyTo(MemorySegment.ofArray(new byte[99])));
      assertThatIllegalArgumentException().isThrownBy(() -> buffer.copyTo(buffer));
    }
  }

  @ParameterizedTest
  @ValueSource(
      longs = {LIMIT_BYTES + 1, (1L << 32) + 8, 1L << 47, Long.MAX_VALUE - 63, Long.MAX_VALUE})
  final void whatCouldNeverFitIsRefusedAtOnceAndDisturbsNothing(long byteSize) {
    pool.allocate(1000).close();
    long calls = pool.stats().backendCalls();
    for (Executable request :
        List.<Executable>of(
            () -> pool.allocate(byteSize),
            () -> pool.allocate(Request.of(byteSize).dedicated()),
            () -> pool.allocate(Request.of(byteSize), Duration.ofDays(1)),
            () -> pool.allocate(Request.of(1).aligned(1L << 62)))) {
      assertThat(assertThrows(MemoryExhaustedException.class, request).reason())
          .isEqualTo(Reason.TOO_LARGE);
    }
    assertThat(pool.tryAllocate(byteSize)).isNull();
    assertThat(pool.stats().backendCalls()).isEqualTo(calls);
  }

  @Test
  final void buffersAreAlignedAsAsked() {
    List<MemoryBuffer> buffers = new ArrayList<>();
    for (long alignment = 1; alignment <= MIB; alignment *= 4) {
      MemoryBuffer buffer = pool.allocate(Request.of(100).aligned(alignment));
      buffers.add(buffer);
      long position = buffer.resource().hasAddresses() ? buffer.address() : buffer.offset();
      assertThat(position % Math.max(alignment, buffer.resource().defaultAlignment())).isZero();
    }
    buffers.forEach(MemoryBuffer::close);
  }

  @Test
  final void zeroedBuffersAreZeroEvenInUsedMemory() throws InterruptedException {
    for (long byteSize : new long[] {1, 4097, LARGEST_BYTES}) {
      stamped(pool.allocate(byteSize), 7).close();
      try (MemoryBuffer buffer = pool.allocate(Request.of(byteSize).zeroed())) {
        Stamps.check(buffer, 0);
        buffer.fill((byte) 7);
      }
      try (MemoryBuffer buffer = pool.tryAllocate(Request.of(byteSize).zeroed())) {
        Stamps.check(buffer, 0);
        buffer.fill((byte) 7);
      }
      try (MemoryBuffer buffer = pool.allocate(Request.of(byteSize).zeroed(), Duration.ZERO)) {
        Stamps.check(buffer, 0);
      }
    }
  }

  @Test
  final void sliceKeepsItsOwnerAlive() {
    MemoryBuffer owner = stamped(pool.allocate(1000), 1);
    MemoryBuffer slice = owner.slice(100, 500);
    MemoryBuffer inner = slice.slice(50, 10);
    assertThat(inner.offset()).isEqualTo(owner.offset() + 150);
    assertThat(List.of(owner.isOwner(), inner.isOwner())).containsExactly(true, false);
    assertThat(inner.reservedBytes()).isEqualTo(owner.reservedBytes()).isBetween(1000L, 2048L);
    assertThat(inner.block()).isSameAs(owner.block());
    inner.fill((byte) 2);
    byte[] bytes = Stamps.bytesOf(owner);
    assertThat(new byte[] {bytes[149], bytes[150], bytes[159], bytes[160]})
        .containsExactly(1, 2, 2, 1);

    owner.close();
    slice.close();
    assertThat(pool.stats().liveBytes()).isEqualTo(1000);
    stamped(pool.allocate(1000), 3).close();
    Stamps.check(inner, 2);
    inner.close();
  }

  @Test
  final void aClosedHandleThrowsAndCannotHarmTheNextOwner() {
    MemoryBuffer stale = pool.allocate(256);
    stale.close();
    try (MemoryBuffer next = stamped(pool.allocate(256), 5)) {
      for (Executable use :
          List.<Executable>of(
              stale::close,
              stale::retain,
              stale::lease,
              stale::sharedLease,
              stale::address,
              stale::unsafeSegment,
              stale::block,
              stale::offset,
              stale::resource,
              stale::reservedBytes,
              stale::isOwner,
              stale::isDedicated,
              () -> stale.slice(0, 1),
              () -> stale.fill((byte) 0),
              () -> stale.copyTo(next),
              () -> next.copyTo(stale),
              () -> stale.usedOn(new FakeQueue()))) {
        assertThrows(IllegalStateException.class, use);
      }
      assertThat(stale.isOpen()).isFalse();
      assertThat(pool.stats().liveBuffers()).isEqualTo(1);
      Stamps.check(next, 5);
    }
  }

  @Test
  final void aSecondCloseDoesNotTakeAnotherReference() {
    MemoryBuffer owner = pool.allocate(256);
    MemoryBuffer first = owner.retain();
    try (MemoryBuffer _ = owner.retain()) {
      for (MemoryBuffer closed : List.of(owner, first)) {
        closed.close();
        assertThatIllegalStateException().isThrownBy(closed::close);
        assertThatIllegalStateException().isThrownBy(closed::retain);
      }
      assertThat(pool.stats().liveBuffers()).isEqualTo(1);
    }
  }

  @Test
  final void bytesAreCopiedInOutAndBetweenBuffers() {
    byte[] bytes = new byte[70_001];
    new Random(1).nextBytes(bytes);
    try (MemoryBuffer source = pool.allocate(bytes.length);
        MemoryBuffer target = pool.allocate(bytes.length + 3);
        MemoryBuffer shifted = target.slice(3, bytes.length)) {
      source.copyFrom(MemorySegment.ofArray(bytes));
      source.copyTo(shifted);
      assertThat(Stamps.bytesOf(shifted)).isEqualTo(bytes);
    }
  }

  @Test
  final void theHostSeesTheBytesOrIsToldWhatToUse() {
    try (MemoryBuffer buffer = stamped(pool.allocate(100), 9)) {
      if (buffer.resource().isHostAccessible()) {
        try (Lease lease = buffer.lease()) {
          assertThat(lease.segment().byteSize()).isEqualTo(100);
          assertThat(lease.segment().get(ValueLayout.JAVA_BYTE, 99)).isEqualTo((byte) 9);
        }
        if (buffer.resource().hasAddresses()) {
          assertThat(buffer.unsafeSegment().address()).isEqualTo(buffer.address());
        } else {
          assertThatExceptionOfType(UnsupportedOperationException.class)
              .isThrownBy(buffer::unsafeSegment)
              .withMessageContaining("lease()");
        }
      } else {
        for (Executable view :
            List.<Executable>of(
                buffer::lease, buffer::sharedLease, buffer::unsafeSegment, pool::arena)) {
          assertThat(assertThrows(UnsupportedOperationException.class, view))
              .hasMessageContaining("copyTo");
        }
      }
      if (!buffer.resource().hasAddresses()) {
        assertThatExceptionOfType(UnsupportedOperationException.class)
            .isThrownBy(buffer::address)
            .withMessageContaining("block() and offset()");
      }
    }
  }

  @Test
  final void aFullPoolRefusesAndThenServesAgain() {
    List<MemoryBuffer> buffers = fill(Request.of(256 * KIB).ownedBy("filler"));
    assertThat(buffers.size() * 256L * KIB).isGreaterThan(LIMIT_BYTES * 3 / 4);
    MemoryExhaustedException refusal =
        assertThrows(MemoryExhaustedException.class, () -> pool.allocate(256 * KIB));
    assertThat(refusal.reason()).isIn(Reason.LIMIT, Reason.STRATEGY, Reason.BACKEND);
    assertThat(refusal.requestedBytes()).isEqualTo(256 * KIB);
    assertThat(refusal.liveBytesByOwner()).isEqualTo(Map.of("filler", buffers.size() * 256L * KIB));
    assertThat(pool.tryAllocate(256 * KIB)).isNull();
    assertThat(pool.tryAllocate(Request.of(256 * KIB).ownedBy("late"))).isNull();

    buffers.removeLast().close();
    buffers.add(pool.allocate(256 * KIB));
    buffers.forEach(MemoryBuffer::close);
  }

  @Test
  final void memoryFreedInOneSizeServesAnother() {
    for (long byteSize : new long[] {4 * KIB, LARGEST_BYTES, 64 * KIB}) {
      List<MemoryBuffer> buffers = fill(Request.of(byteSize));
      assertThat(buffers.size() * byteSize).isGreaterThan(LIMIT_BYTES * 3 / 4);
      buffers.forEach(MemoryBuffer::close);
    }
  }

  @Test
  final void aCloseWakesAWaiter() throws Exception {
    List<MemoryBuffer> buffers = fill(Request.of(MIB));
    var waiter = Threads.start(() -> pool.allocate(Request.of(MIB), Duration.ofDays(1))).parked();
    assertThat(waiter.task().isDone()).isFalse();
    buffers.removeLast().close();
    waiter.result().close();
    buffers.forEach(MemoryBuffer::close);
  }

  @Test
  final void buffersTakenTogetherCloseTogetherOrOneByOne() throws InterruptedException {
    try (var both = pool.allocateAll(List.of(Request.of(1), Request.of(2)), Duration.ZERO)) {
      assertThat(both.stream().map(MemoryBuffer::byteSize)).containsExactly(1L, 2L);
      both.getFirst().close();
    }
  }

  @Test
  final void aChildIsHeldToItsQuota() {
    try (Allocator child = pool.child("task", 1000);
        MemoryBuffer _ = child.allocate(999);
        MemoryBuffer _ = child.allocate(1)) {
      assertThat(assertThrows(MemoryExhaustedException.class, () -> child.allocate(1)).reason())
          .isEqualTo(Reason.QUOTA);
      assertThat(child.stats().liveBytes()).isEqualTo(1000);
      assertThat(pool.stats().liveBuffers()).isEqualTo(2);
    }
  }

  @Test
  final void trimReturnsWhatItGaveBack() {
    fill(Request.of(100 * KIB)).forEach(MemoryBuffer::close);
    long heldBytes = pool.stats().heldBytes();
    long keptBytes = keepsItsMemory() ? heldBytes : 0;
    assertThat(pool.trim()).isEqualTo(heldBytes - keptBytes);
    assertThat(pool.stats().heldBytes()).isEqualTo(keptBytes);
    assertThat(pool.trim()).isZero();
  }

  @Test
  final void anEagerCloseOfTheLastReferenceGivesMemoryBack() {
    List<MemoryBuffer> all = fill(Request.of(100 * KIB));
    List<MemoryBuffer> retained = all.stream().map(MemoryBuffer::retain).toList();
    long heldBytes = pool.stats().heldBytes();
    all.forEach(MemoryBuffer::closeEagerly);
    assertThat(pool.stats().heldBytes()).isEqualTo(heldBytes);
    retained.forEach(MemoryBuffer::closeEagerly);
    assertThat(pool.stats().heldBytes()).isEqualTo(keepsItsMemory() ? heldBytes : 0);
    assertThrows(IllegalStateException.class, all.getFirst()::closeEagerly);
  }

  @Test
  final void idleMemoryGoesBackByItself() throws InterruptedException {
    pool.close();
    pool = builder().limit(LIMIT_BYTES).releaseIdleAfter(Duration.ofMillis(8)).build();
    for (int round = 0; round < 2; round++) {
      try (MemoryBuffer kept = stamped(pool.allocate(100), 4)) {
        fill(Request.of(100 * KIB)).forEach(MemoryBuffer::close);
        Thread.sleep(20);
        Stamps.check(kept, 4);
      }
      long keptBytes = keepsItsMemory() ? pool.stats().peakHeldBytes() : 0;
      Threads.eventually(() -> pool.stats().heldBytes() == keptBytes);
    }
  }

  @Test
  final void buffersThatOutliveTheirPoolStayValidAndThenGoBack() {
    MemoryBuffer small = stamped(pool.allocate(Request.of(100).ownedBy("forgetful")), 1);
    MemoryBuffer large = stamped(pool.allocate(LARGEST_BYTES), 2);
    pool.allocate(100).close();
    assertThatIllegalStateException()
        .isThrownBy(pool::close)
        .withMessageContainingAll("2 buffers", "forgetful 100 B in 1 buffer", "contract 2 MiB");
    for (long byteSize : new long[] {0, 100, LARGEST_BYTES}) {
      assertThatIllegalStateException().isThrownBy(() -> pool.allocate(byteSize));
      assertThatIllegalStateException().isThrownBy(() -> pool.tryAllocate(byteSize));
    }
    assertThatIllegalStateException().isThrownBy(pool::close).withMessageContaining("already");
    Stamps.check(small, 1);
    Stamps.check(large, 2);
    large.close();
    small.close();
    assertThat(pool.stats().heldBytes()).isZero();
    buildPool();
  }

  @ParameterizedTest
  @ValueSource(longs = {1, 2, 3})
  final void randomUseAgreesWithAModel(long seed) {
    new RandomUse(pool, seed, LARGEST_BYTES).run(1500).closeAll();
  }

  @Test
  final void threadsNeverShareBytesWhoeverCloses() throws Exception {
    record Marked(MemoryBuffer buffer, int stamp) {
      void checkAndClose() {
        Stamps.check(buffer, stamp);
        buffer.close();
      }
    }
    AtomicReferenceArray<Marked> shelf = new AtomicReferenceArray<>(64);
    Threads.together(
        6,
        index -> {
          Random random = new Random(index);
          for (int step = 0; step < 1500; step++) {
            long mostBytes = step % 100 == 0 ? LARGEST_BYTES : 32 * KIB;
            MemoryBuffer buffer = pool.tryAllocate(Sizes.logUniform(random, mostBytes));
            int stamp = random.nextInt();
            Marked old =
                shelf.getAndSet(
                    random.nextInt(shelf.length()),
                    buffer == null ? null : new Marked(stamped(buffer, stamp), stamp));
            if (old != null) {
              old.checkAndClose();
            }
            if (step % 200 == index) {
              pool.trim();
            }
          }
        });
    assertThat(pool.stats().liveBuffers()).isGreaterThan(shelf.length() / 2);
    for (int slot = 0; slot < shelf.length(); slot++) {
      if (shelf.get(slot) != null) {
        shelf.get(slot).checkAndClose();
      }
    }
  }

  private List<MemoryBuffer> fill(Request request) {
    List<MemoryBuffer> buffers = new ArrayList<>();
    while (true) {
      try {
        buffers.add(pool.allocate(request));
      } catch (MemoryExhaustedException _) {
        return buffers;
      }
    }
  }
}
