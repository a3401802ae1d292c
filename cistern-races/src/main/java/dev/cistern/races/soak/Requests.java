package dev.cistern.races.soak;

import dev.cistern.Allocator;
import dev.cistern.MemoryBuffer;
import dev.cistern.Request;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

/// The operations that ask for memory. Each returns whether it was done.
final class Requests {
  /// Longer than the watchdog's patience, so that a lost wake-up is a hang.
  private static final Duration FOR_EVER = Duration.ofHours(1);

  private static final int SMALL_BYTES = 16 << 10;

  private Requests() {}

  static boolean allocate(Turn turn) {
    Site site = turn.any(turn.world().sites);
    Request request = Request.of(turn.size(Stamp.LARGEST_BYTES));
    turn.keep(
        receive(turn, site, request, site.anyWay(turn.random()).allocate(request.byteSize())));
    return true;
  }

  static boolean allocateRequest(Turn turn) {
    Site site = turn.any(turn.world().sites);
    Request request = anyRequest(turn, Stamp.LARGEST_BYTES);
    turn.keep(receive(turn, site, request, site.anyWay(turn.random()).allocate(request)));
    return true;
  }

  static boolean tryAllocate(Turn turn) {
    Site site = turn.any(turn.world().sites);
    Request request = anyRequest(turn, Stamp.LARGEST_BYTES);
    MemoryBuffer buffer = site.anyWay(turn.random()).tryAllocate(request);
    if (buffer != null) {
      turn.keep(receive(turn, site, request, buffer));
    }
    return buffer != null;
  }

  static boolean allocateWithDeadline(Turn turn) throws InterruptedException {
    Site site = turn.any(turn.world().sites);
    Request request = Request.of(turn.random().nextLong(Stamp.LARGEST_BYTES));
    MemoryBuffer buffer = site.anyWay(turn.random()).allocate(request, turn.deadline());
    turn.keep(receive(turn, site, request, buffer));
    return true;
  }

  static boolean allocateAll(Turn turn) throws InterruptedException {
    Site site = turn.any(turn.world().sites);
    List<Request> requests =
        Stream.generate(() -> anyRequest(turn, Stamp.LARGEST_BYTES)).limit(4).toList();
    List<MemoryBuffer> buffers = site.anyWay(turn.random()).allocateAll(requests, turn.deadline());
    try (Closer closer = new Closer(turn.judge())) {
      for (int index = 0; index < requests.size(); index++) {
        closer.add(receive(turn, site, requests.get(index), buffers.get(index)));
      }
    }
    return true;
  }

  /// Takes enough of one size to empty and then overfill a cache.
  static boolean burst(Turn turn) {
    Site site = turn.any(turn.world().sites);
    Request request = Request.of(turn.size(SMALL_BYTES));
    try (Closer closer = new Closer(turn.judge())) {
      for (int left = turn.random().nextInt(200); left >= 0; left--) {
        closer.add(receive(turn, site, request, site.pool.allocate(request.byteSize())));
      }
    }
    return true;
  }

  static boolean arena(Turn turn) {
    Site site = turn.any(turn.world().sites);
    Allocator allocator = site.anyWay(turn.random());
    if (!site.memory.isHostAccessible()) {
      turn.judge().expect(UnsupportedOperationException.class, allocator::arena);
      return false;
    }
    List<Map.Entry<MemorySegment, Stamp>> written = new ArrayList<>();
    try (Arena arena = allocator.arena()) {
      for (int left = turn.random().nextInt(6); left >= 0; left--) {
        MemorySegment segment =
            arena.allocate(turn.size(8 * SMALL_BYTES), 1L << turn.random().nextInt(10));
        Stamp.zeroes(segment.byteSize()).check(turn.judge(), segment, "an arena's new segment");
        Stamp stamp = turn.stamp(segment.byteSize());
        written.add(Map.entry(segment.copyFrom(stamp.bytes()), stamp));
      }
      written.forEach(each -> each.getValue().check(turn.judge(), each.getKey(), "an arena"));
    }
    return true;
  }

  static boolean passTurnstile(Turn turn) throws InterruptedException {
    Request request = Request.of(turn.random().nextLong(World.TURNSTILE_BYTES + 1));
    Held held = Held.stamped(turn.world().turnstile.allocate(request, FOR_EVER), turn.random());
    LockSupport.parkNanos(turn.deadline().toNanos() / 8);
    held.checkAndClose(turn.judge());
    return true;
  }

  static boolean fillQuota(Turn turn) {
    Site site = turn.any(turn.world().sites);
    Request request = Request.of(1 + turn.size(SMALL_BYTES));
    int fitting = turn.random().nextInt(1, 8);
    long quotaBytes = (fitting + 1) * request.byteSize() - 1;
    try (Allocator task = site.anyWay(turn.random()).child("task", quotaBytes);
        Closer closer = new Closer(turn.judge())) {
      for (int index = 0; index < fitting; index++) {
        closer.add(receive(turn, site, request, task.allocate(request)));
      }
      turn.judge().require(task.tryAllocate(request) == null, "A limit was passed: a quota.");
    }
    return true;
  }

  private static Request anyRequest(Turn turn, long largestBytes) {
    SplittableRandom random = turn.random();
    Request request = Request.of(turn.size(largestBytes));
    request = random.nextInt(3) == 0 ? request.aligned(1L << random.nextInt(17)) : request;
    request = random.nextInt(3) == 0 ? request.zeroed() : request;
    request = random.nextInt(3) == 0 ? request.ownedBy("owner-" + random.nextLong()) : request;
    return random.nextInt(12) == 0 ? request.dedicated() : request;
  }

  /// Checks that a new buffer is what was asked for, and stamps it.
  private static Held receive(Turn turn, Site site, Request request, MemoryBuffer buffer) {
    long alignment = Math.max(request.byteAlignment(), site.memory.defaultAlignment());
    if (buffer.byteSize() != request.byteSize() || buffer.address() % alignment != 0) {
      turn.judge().fail("A request for " + request + " got a " + buffer + ".");
    }
    if (request.isZeroed()) {
      Stamp.zeroes(request.byteSize()).check(turn.judge(), buffer);
    }
    site.countGrant();
    return Held.stamped(buffer, turn.random());
  }
}
