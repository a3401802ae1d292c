package dev.cistern.vulkan;

import static dev.cistern.testing.Sizes.GIB;
import static dev.cistern.testing.Sizes.MIB;
import static dev.cistern.testing.Stamps.stamped;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.cistern.Allocator;
import dev.cistern.MemoryBuffer;
import dev.cistern.Request;
import dev.cistern.pool.MemoryPool;
import dev.cistern.testing.FakeQueue;
import dev.cistern.testing.Stamps;
import dev.cistern.testing.Threads;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

final class OrderTest extends OnFakeGpu {
  @Test
  void memoryClosedOnABusyQueueIsNotReusedEvenThere() {
    gpu.queues.getFirst().isStalled = true;
    try (Allocator child = allocator().child("task", GIB, DEVICE_ONLY);
        Allocator onQueue = child.on(device().queue())) {
      MemoryBuffer first = onQueue.allocate(1000);
      long offset = first.offset();
      first.close();
      try (MemoryBuffer second = onQueue.allocate(1000)) {
        assertThat(second.offset()).isNotEqualTo(offset);
      }
    }
  }

  @Test
  void aQueuedUploadKeepsItsBytesAndAStalledQueueHoldsUpNoOther() {
    MemoryBuffer target = keep(allocator().allocate(3 * MIB, DEVICE_ONLY));
    MemorySegment source = MemorySegment.ofArray(new byte[(int) (3 * MIB)]).fill((byte) 1);
    gpu.queues.getFirst().isStalled = true;
    target.copyFrom(source, device().queue());
    source.fill((byte) 2);
    Stamps.check(stamped(keep(allocator().allocate(9 * MIB + 1, DEVICE_ONLY)), 3), 3);
    gpu.queues.getFirst().isStalled = false;
    Stamps.check(target, 1);
  }

  @Test
  void aQueueOfAnotherKindIsWaitedFor() {
    MemoryBuffer buffer = keep(allocator().allocate(100, DEVICE_ONLY));
    AtomicBoolean ran = new AtomicBoolean();
    buffer.fill((byte) 1, new FakeQueue().submit(() -> ran.set(true)));
    assertThat(ran).isTrue();
    Stamps.check(buffer, 1);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aFullPoolWaitsForASignalOnEitherKindOfThread(boolean isVirtual) throws Exception {
    Purpose window = UPLOAD.typeMask(1 << FakeGpu.WINDOW);
    VulkanSignal signal = device().signalOfTimeline(77, 5);
    try (MemoryBuffer whole = allocator().allocate(16 * MIB, window)) {
      whole.usedOn(signal);
    }
    Thread.Builder kind = isVirtual ? Thread.ofVirtual() : Thread.ofPlatform().daemon();
    var waiter = Threads.start(kind, () -> allocator().allocate(MIB, window)).parked();
    assertThat(waiter.task().isDone()).isFalse();
    gpu.reached.add(new Driver.SyncPoint(77, true, 5));
    waiter.result().close();
  }

  @Test
  void aFenceMayBeResetOnceItsSignalIsClosed() {
    VulkanSignal signal = device().signalOfFence(78);
    try (MemoryBuffer buffer = allocator().allocate(100, UPLOAD)) {
      buffer.usedOn(signal);
    }
    allocator().trim();
    assertThat(allocator().stats().pendingBytes()).isEqualTo(100);
    gpu.reached.add(new Driver.SyncPoint(78, false, 0));
    signal.close();
    gpu.reached.clear();
    allocator().trim();
    assertThat(allocator().stats().heldBytes()).isZero();
  }

  @Test
  void aCopyThatFailsHalfwayLeavesNoWorkBehind() {
    try (MemoryBuffer target = allocator().allocate(Request.of(3 * MIB).dedicated(), DEVICE_ONLY)) {
      gpu.flushesLeft.set(2);
      MemorySegment source = MemorySegment.ofArray(new byte[(int) (3 * MIB)]);
      gpu.queues.getLast().answersPolls = false;
      assertThrows(VulkanException.class, () -> target.copyFrom(source));
    }
    // A piece that ran only now would write to freed memory.
    device().queues().getLast().synchronize();
  }

  @Test
  void aBufferMayOutliveTheDeviceOfAQueueThatItWasUsedOn() {
    MemoryBuffer buffer = keep(allocator().allocate(100, DEVICE_ONLY));
    try (VulkanDevice other = new FakeGpu().open()) {
      buffer.usedOn(other.queue());
    }
    Stamps.check(stamped(buffer, 1), 1);
  }

  @Test
  void aLossHidesNoLeak() {
    VulkanAllocator allocator = VulkanAllocator.builder(device()).build();
    keep(allocator.allocate(Request.of(100).ownedBy("forgotten"), DEVICE_ONLY));
    gpu.queues.getFirst().isStalled = true;
    try (MemoryBuffer pending = allocator.allocate(100, DEVICE_ONLY)) {
      pending.usedOn(device().queue());
    }
    gpu.isLost = true;
    assertThat(assertThrows(VulkanException.class, allocator::close).getSuppressed())
        .anyMatch(leak -> leak.getMessage().contains("forgotten 100 B"));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aLostDeviceFailsEveryWaitAndCanStillBeClosed(boolean isDebugging) {
    VulkanDevice device = gpu.open();
    VulkanAllocator allocator =
        VulkanAllocator.builder(device).eachPool(pool -> pool.debug(isDebugging)).build();
    List<MemoryBuffer> all =
        Stream.generate(() -> allocator.allocate(101, DEVICE_ONLY)).limit(6).toList();
    MemoryBuffer buffer = all.getFirst();
    gpu.queues.getFirst().isStalled = true;
    all.forEach(each -> each.fill((byte) 1, device.queue()));
    all.subList(1, 6).forEach(MemoryBuffer::close);
    gpu.isLost = true;
    assertThat(assertThrows(VulkanException.class, () -> Stamps.bytesOf(buffer)))
        .hasMessageContaining("VK_ERROR_DEVICE_LOST");
    assertThrows(VulkanException.class, device.queue()::synchronize);
    buffer.close();
    allocator.close();
    device.close();
    assertThat(gpu.isClosed()).isTrue();
  }

  @Test
  void aLeakKeepsTheDeviceOpenUntilItIsClosed() {
    VulkanAllocator leaky = VulkanAllocator.builder(device()).name("leaky").build();
    MemoryBuffer first = leaky.allocate(Request.of(100).ownedBy("weights"), DEVICE_ONLY);
    MemoryBuffer second = leaky.allocate(Request.of(200).ownedBy("results"), DOWNLOAD);
    IllegalStateException leak = assertThrows(IllegalStateException.class, leaky::close);
    assertThat(leak.getMessage() + Arrays.toString(leak.getSuppressed()))
        .contains("weights 100 B", "results 200 B");
    for (Purpose purpose : List.of(DEVICE_ONLY, UPLOAD)) {
      assertThatIllegalStateException().isThrownBy(() -> leaky.allocate(1, purpose));
    }
    assertThatIllegalStateException()
        .isThrownBy(device()::close)
        .withMessageContaining("stays open");
    Stamps.check(stamped(first, 1), 1);
    first.close();
    second.close();
  }

  @Test
  void aClosedDeviceGivesNothing() {
    VulkanDevice device = gpu.open();
    try (MemoryPool pool = MemoryPool.builder(device.memory(UPLOAD)).build()) {
      device.close();
      assertThatIllegalStateException().isThrownBy(() -> pool.allocate(1));
      assertThatIllegalStateException().isThrownBy(device::close);
      assertThatIllegalStateException().isThrownBy(VulkanAllocator.builder(device)::build);
    }
  }
}
