package dev.cistern.pool.engine;

import static dev.cistern.pool.engine.SimulatedParts.MILLI;
import static dev.cistern.testing.Sizes.KIB;
import static dev.cistern.testing.Sizes.MIB;

import dev.cistern.Allocator;
import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.Request;
import dev.cistern.Stats;
import dev.cistern.pool.buffer.PooledBuffer;
import dev.cistern.pool.diagnostics.Diagnostics;
import dev.cistern.pool.diagnostics.RefusalReport;
import dev.cistern.pool.layout.LayoutFactory;
import dev.cistern.pool.limit.LimitNode;
import dev.cistern.pool.limit.Quota;
import dev.cistern.pool.reclaim.Accounting;
import dev.cistern.pool.reclaim.Arbitration;
import dev.cistern.pool.reclaim.Participant;
import dev.cistern.pool.reclaim.Scavenger;
import dev.cistern.testing.FakeMemory;
import dev.cistern.testing.Sizes;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;

/**
 * Six threads use two small pools under one budget, through the real arbitrator. They wait, pass
 * each other, spill, reclaim, close on a queue, reserve and move the budget's limit, while the
 * backends stall and fail. The books are checked whenever a thread gives up its turn.
 */
final class Simulation {
  enum Plant {
    NONE,
    LOST_WAKE_UP,
    DOUBLE_QUOTA_REFUND,
    DOUBLE_LIMIT_REFUND
  }

  private static final int THREADS = 6;
  private static final int OPERATIONS_PER_THREAD = 150;
  private static final long POOL_BYTES = 8 * MIB;
  private static final long BUDGET_BYTES = 12 * MIB;

  /** A waiter that sleeps longer than this is not polling, and relies on being woken. */
  private static final long POLL_NANOS = 20 * MILLI;

  /** A request may be late by a few graces, but not by a stalled backend call of 5 s. */
  private static final long LATENESS_NANOS = 2000 * MILLI;

  /** An allocator, and the bytes that the threads know they hold from it. */
  private static final class Source {
    final PoolAllocator allocator;
    long heldBytes;

    Source(Allocator allocator) {
      this.allocator = (PoolAllocator) allocator;
    }
  }

  private record Held(Source source, MemoryBuffer buffer) {}

  private record Waiting(Scheduler.Actor actor, Quota quota, long byteSize) {}

  private record Device(
      Pool pool,
      SimulatedParts.Backend backend,
      SimulatedParts.Tier tier,
      TierAccess access,
      Source cached,
      List<Held> cache) {}

  /** What happened, in order. */
  final List<String> log = new ArrayList<>();

  private final Random random;
  private final Scheduler scheduler;
  private final LimitNode budget;
  private final SimulatedParts.Queue queue;
  private final List<Device> devices = new ArrayList<>();
  private final List<Source> sources = new ArrayList<>();

  /** The requests with a deadline that are under way, the oldest first. */
  private final List<Waiting> waiting = new ArrayList<>();

  private Plant plant;
  private int finishedThreads;

  Simulation(long seed, Plant plant) {
    this.plant = plant;
    random = new Random(seed);
    scheduler = new Scheduler(random);
    scheduler.losesWakeUp = () -> plant == Plant.LOST_WAKE_UP && random.nextInt(4) == 0;
    budget = LimitNode.root("budget", BUDGET_BYTES, scheduler);
    queue = new SimulatedParts.Queue(scheduler, random);
    addDevice("paged", FakeMemory.paged(64 * KIB));
    addDevice("blocks", FakeMemory.blocks());
  }

  Simulation run() {
    for (int count = 0; count < THREADS; count++) {
      scheduler.add(this::runThread);
    }
    scheduler.run(this::checkAccounts, this::checkNoWakeUpIsLost);
    return this;
  }

  private void addDevice(String name, FakeMemory memory) {
    var backend = new SimulatedParts.Backend(memory, scheduler, random);
    Pool pool =
        new Pool(
            backend,
            new LimitNode(name, POOL_BYTES, budget),
            LayoutFactory.AUTO,
            Scavenger.NEVER,
            false,
            null,
            new Diagnostics(0, false));
    Allocator root = pool.root();
    Allocator task = root.child("task", 3 * MIB);
    Device device =
        new Device(
            pool,
            backend,
            new SimulatedParts.Tier(scheduler, random),
            TierAccess.of(root.child("store", POOL_BYTES)),
            new Source(root.child("cache", POOL_BYTES)),
            new ArrayList<>());
    device.access.register(device.tier);
    device.cached.allocator.addReclaimer(
        _ -> {
          scheduler.pause(random.nextLong(5 * MILLI));
          log.add("reclaimer");
          return device.cache.isEmpty() ? 0 : close(device.cache.removeFirst());
        });
    devices.add(device);
    Stream.of(root, root.on(queue), task, task.child("operator", 2 * MIB))
        .map(Source::new)
        .forEach(sources::add);
  }

  private void runThread(int index) throws InterruptedException {
    List<Held> own = new ArrayList<>();
    for (int count = 0; count < OPERATIONS_PER_THREAD; count++) {
      String outcome;
      try {
        outcome = operate(own);
      } catch (MemoryExhaustedException refusal) {
        outcome = "refused " + refusal.reason() + " " + refusal.getMessage();
      } catch (FakeMemory.InjectedFault _) {
        outcome = "fault";
      }
      log.add("%d at %d: %s".formatted(index, scheduler.nanoTime(), outcome));
      scheduler.pause(random.nextLong(10 * MILLI));
    }
    devices.forEach(device -> device.backend.isReliable = true);
    own.forEach(this::closeDespiteFaults);
    if (++finishedThreads == THREADS) {
      closeEverything();
    }
  }

  private String operate(List<Held> own) throws InterruptedException {
    Source source = sources.get(random.nextInt(sources.size()));
    Device device = devices.get(random.nextInt(devices.size()));
    Request request =
        Request.of(
            random.nextBoolean() ? Sizes.logUniform(random, MIB) : random.nextLong(1, 2 * MIB));
    request = random.nextInt(10) == 0 ? request.dedicated().ownedBy("owner") : request;
    int choice = random.nextInt(100);
    if (!own.isEmpty() && (choice < 30 || own.size() > 4)) {
      return "closed " + close(own.remove(random.nextInt(own.size())));
    }
    if (choice < 55) {
      return allocateTimed(source, Collections.nCopies(random.nextInt(1, 3), request), own);
    }
    if (choice < 70) {
      return keep(source, source.allocator.allocate(request), own);
    }
    if (choice < 77) {
      MemoryBuffer buffer = source.allocator.tryAllocate(request);
      return buffer == null ? "no room" : keep(source, buffer, own);
    }
    if (choice < 84) {
      return keep(device.cached, device.cached.allocator.allocate(request), device.cache);
    }
    if (choice < 95) {
      RefusalReport.throwIfAny(
          device.access.allocate(
              List.of(request), device.tier.resident::addAll, Arbitration::withDataInTransit));
      device.access.wake();
      return "stored";
    }
    if (choice < 97) {
      Runnable end = Budgeting.reserve(budget, "runtime", request.byteSize());
      scheduler.pause(random.nextLong(50 * MILLI));
      end.run();
      return "reserved";
    }
    Budgeting.setLimit(budget, random.nextLong(BUDGET_BYTES / 2, 2 * BUDGET_BYTES));
    return "limit moved";
  }

  private String allocateTimed(Source source, List<Request> requests, List<Held> own)
      throws InterruptedException {
    Scheduler.Actor self = scheduler.current();
    long timeoutNanos = random.nextLong(500 * MILLI);
    long startNanos = scheduler.nanoTime() - self.pausedNanos;
    Waiting wait =
        new Waiting(
            self, source.allocator.quota, requests.stream().mapToLong(Request::byteSize).sum());
    waiting.add(wait);
    try {
      source
          .allocator
          .allocateAll(requests, Duration.ofNanos(timeoutNanos))
          .forEach(buffer -> keep(source, buffer, own));
      return "served in time";
    } finally {
      waiting.remove(wait);
      long lateNanos = scheduler.nanoTime() - self.pausedNanos - startNanos - timeoutNanos;
      require(
          lateNanos <= LATENESS_NANOS,
          "A request waited for others " + lateNanos / MILLI + " ms past its deadline.");
    }
  }

  private static String keep(Source source, MemoryBuffer buffer, List<Held> list) {
    source.heldBytes += buffer.byteSize();
    list.add(new Held(source, buffer));
    return "allocated " + buffer.byteSize() + " at " + buffer.address();
  }

  private long close(Held held) {
    PoolAllocator allocator = held.source.allocator;
    held.source.heldBytes -= held.buffer.byteSize();
    held.buffer.close();
    if (plant == Plant.DOUBLE_QUOTA_REFUND
        && !allocator.quota.isRoot()
        && held.source.heldBytes >= held.buffer.byteSize()) {
      plant = Plant.NONE;
      ((PooledBuffer) held.buffer).refund();
    } else if (plant == Plant.DOUBLE_LIMIT_REFUND && held.source.heldBytes > 0) {
      plant = Plant.NONE;
      allocator.pool.upstream.limit.refund(1);
    }
    return held.buffer.byteSize();
  }

  private void closeDespiteFaults(Held held) {
    try {
      close(held);
    } catch (FakeMemory.InjectedFault _) {
      log.add("fault");
    }
  }

  private void closeEverything() {
    for (Device device : devices) {
      Stats stats = device.pool.root().stats();
      log.add(
          "waits %b, evicted %b, fences awaited %b"
              .formatted(
                  stats.waits() > 0,
                  stats.reclaimedBytes() > device.cached.allocator.stats().reclaimedBytes(),
                  queue.awaits > 0));
      require(!device.pool.deallocator.path.isAwaited(), "A waiter was left in its queue.");
      device.cache.forEach(this::close);
      device.tier.resident.forEach(MemoryBuffer::close);
      device.pool.root().close();
      require(device.backend.memory.pieces() == 0, "The backend did not get everything back.");
    }
    require(budget.usedBytes() == 0, "The budget is still charged.");
  }

  private void checkAccounts() {
    for (Source source : sources) {
      Quota quota = source.allocator.quota;
      Participant pool = source.allocator.pool.participant;
      String fault = Accounting.faultIn(pool, quota);
      require(fault == null, "The accounts are wrong: " + fault);
      long knownBytes =
          sources.stream()
              .filter(other -> other.allocator.quota.isWithin(quota))
              .mapToLong(other -> other.heldBytes)
              .sum();
      require(
          pool.live(quota).bytes() >= knownBytes,
          "The accounts are wrong: the " + quota + " counts less than is live.");
      require(quota.isRoot() || knownBytes <= quota.limitBytes(), "A quota was passed.");
    }
    for (Device device : devices) {
      long chargedBytes = device.pool.upstream.limit.usedBytes();
      require(
          device.backend.memory.takenBytes() <= chargedBytes && chargedBytes <= POOL_BYTES,
          "The accounts are wrong: a limit is not true.");
    }
  }

  /** The oldest waiter is behind nobody, so only a full quota lets it sleep without polling. */
  private void checkNoWakeUpIsLost() {
    if (!waiting.isEmpty()) {
      Waiting oldest = waiting.getFirst();
      require(
          scheduler.parkedNanos(oldest.actor) <= POLL_NANOS
              || oldest.quota.shortageFor(oldest.byteSize) != null,
          "A wake-up was lost: the oldest waiter sleeps though its quota has room.");
    }
  }

  private static void require(boolean rule, String breach) {
    if (!rule) {
      throw new AssertionError(breach);
    }
  }
}
