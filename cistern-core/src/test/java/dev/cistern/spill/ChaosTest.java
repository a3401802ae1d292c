package dev.cistern.spill;

import static dev.cistern.testing.Sizes.KIB;
import static dev.cistern.testing.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.Request;
import dev.cistern.host.Host;
import dev.cistern.pool.Budget;
import dev.cistern.pool.MemoryPool;
import dev.cistern.testing.FakeMemory;
import dev.cistern.testing.Threads;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Sixteen threads do everything at once to two stores on shared tiers, while the disk and the
 * device fail and threads are interrupted. Each piece's right contents are kept beside it.
 */
final class ChaosTest extends Rig {
  private static final int THREADS = 16;
  private static final int STEPS = Integer.getInteger("chaos.steps", 400);
  private static final long DEVICE_BYTES = MIB;
  private static final long HOST_BYTES = MIB;

  private static final class Piece {
    final SpillStore store;
    final ReentrantReadWriteLock lock = new ReentrantReadWriteLock();
    Spillable data;
    long seed;

    Piece(SpillStore store, long byteSize, long seed) {
      this.store = store;
      this.seed = seed;
      data = written(store, byteSize, seed);
    }
  }

  private final List<Piece> pieces = new ArrayList<>();
  private final List<Thread> threads = new CopyOnWriteArrayList<>();
  private final Map<Class<?>, LongAdder> faults = new ConcurrentHashMap<>();
  private final LongAdder successes = new LongAdder();
  private final Budget budget = Budget.of("all", DEVICE_BYTES + HOST_BYTES);
  private FakeMemory memory;
  private MemoryPool device;
  private MemoryPool host;

  @ParameterizedTest
  @ValueSource(longs = {1, 2, 3, 4, 5})
  void noByteIsLostNoLimitIsPassedAndNothingHangs(long seed) throws Exception {
    Random random = new Random(seed);
    memory = seed % 2 == 0 ? FakeMemory.paged(4 * KIB) : FakeMemory.blocks();
    device = closedAfter(MemoryPool.builder(memory).limit(DEVICE_BYTES).budget(budget).build());
    host = closedAfter(MemoryPool.builder(Host.memory()).limit(HOST_BYTES).budget(budget).build());
    EvictionPolicy policy = List.of(BuiltInPolicy.values()).get((int) seed - 1);
    List<SpillStore> stores = List.of(faulty(builder(device, host).policy(policy)), store(host));
    for (int index = 0; index < 120; index++) {
      pieces.add(new Piece(stores.get(index / 90), 1 + random.nextLong(128 * KIB), index));
    }
    channel.beforeWrite =
        channel.beforeRead =
            (_, _) -> {
              if (random.nextInt(20) == 0) {
                throw new IOException("injected");
              }
            };

    Threads.together(THREADS, index -> work(new Random(seed * 100 + index)));

    channel.beforeWrite = channel.beforeRead = FaultyChannel.NONE;
    memory.failOnCall(0, FakeMemory.Failure.THROWS);
    budget.setLimit(DEVICE_BYTES + HOST_BYTES);
    pieces.forEach(piece -> check(piece.data, piece.seed));
    assertThat(successes.sum()).isGreaterThan(THREADS * STEPS / 4);
    assertThat(faults).containsKeys(SpillException.class, CancellationException.class);
    assertThat(memory.peakTakenBytes()).isLessThanOrEqualTo(DEVICE_BYTES);
    assertThat(host.stats().peakHeldBytes()).isLessThanOrEqualTo(HOST_BYTES);
    for (SpillStore store : stores) {
      store.clear();
      Threads.eventually(() -> store.stats().spillables() == 0);
      assertThat(store.stats().diskBytes()).isZero();
      assertThat(store.stats().residentBytes()).containsOnly(0L);
    }
    device.trim();
    host.trim();
    assertThat(budget.usedBytes() + memory.takenBytes()).isZero();
  }

  private void work(Random random) {
    threads.add(Thread.currentThread());
    for (int step = 0; step < STEPS; step++) {
      try {
        step(random);
        successes.increment();
      } catch (MemoryExhaustedException
          | CancellationException
          | InterruptedException
          | FakeMemory.InjectedFault
          | SpillException fault) {
        if (fault instanceof SpillException spill) {
          assertThat(spill.reason()).isNotEqualTo(SpillException.Reason.DAMAGED);
        }
        faults.computeIfAbsent(fault.getClass(), _ -> new LongAdder()).increment();
        boolean _ = Thread.interrupted();
      }
    }
    threads.remove(Thread.currentThread());
  }

  private void step(Random random) throws InterruptedException {
    Piece piece = pieces.get(random.nextInt(pieces.size()));
    switch (random.nextInt(24)) {
      case 0 -> threads.stream().skip(random.nextInt(THREADS)).limit(1).forEach(Thread::interrupt);
      case 1 ->
          memory.failOnCall(
              1 + random.nextInt(5), List.of(FakeMemory.Failure.values()).get(random.nextInt(2)));
      case 2 -> (random.nextBoolean() ? device : host).allocate(random.nextLong(300 * KIB)).close();
      case 3 -> device.allocate(Request.of(random.nextLong(500 * KIB)), FOREVER).close();
      case 4 -> piece.store.spill(random.nextLong(200 * KIB));
      case 5 -> piece.store.dropClean();
      case 6 -> budget.setLimit(MIB + random.nextLong(2 * MIB));
      case 7, 8 -> under(piece.lock.readLock(), () -> piece.data.prefetch());
      case 9 -> under(piece.lock.writeLock(), () -> replace(piece, random));
      case 10, 11, 12, 13 -> under(piece.lock.writeLock(), () -> rewrite(piece, random));
      case 14, 15, 16, 17 -> readSeveral(random);
      default -> under(piece.lock.readLock(), () -> check(piece.data, piece.seed));
    }
  }

  private void rewrite(Piece piece, Random random) {
    try (Lease lease = random.nextBoolean() ? piece.data.write() : piece.data.write(host)) {
      check(lease.buffer(), piece.seed);
      piece.seed = random.nextLong();
      write(lease.buffer(), piece.seed);
    }
  }

  private void replace(Piece piece, Random random) {
    MemoryBuffer buffer = piece.data.detach();
    piece.data = piece.store.adopt(buffer);
    piece.data.hintNextUse(random.nextLong());
  }

  private void readSeveral(Random random) throws InterruptedException {
    List<Piece> some =
        random
            .ints(3, 0, 90)
            .mapToObj(pieces::get)
            .filter(piece -> piece.lock.readLock().tryLock())
            .toList();
    List<Access> accesses =
        some.stream()
            .map(piece -> Access.read(piece.data).in(random.nextInt(4) == 0 ? host : device))
            .toList();
    try (Leases leases = pieces.getFirst().store.leaseAll(accesses, FOREVER)) {
      IntStream.range(0, some.size()).forEach(i -> check(leases.get(i).buffer(), some.get(i).seed));
    } finally {
      some.forEach(piece -> piece.lock.readLock().unlock());
    }
  }

  private static void under(Lock lock, Runnable action) {
    lock.lock();
    try {
      action.run();
    } finally {
      lock.unlock();
    }
  }
}
