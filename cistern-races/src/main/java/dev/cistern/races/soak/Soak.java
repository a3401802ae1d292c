package dev.cistern.races.soak;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryType;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/// One run: rounds of work, each on a world that lasts for the whole run and on one that is built
/// for the round. Between rounds all is at rest, and is audited and measured.
final class Soak {
  private static final Duration ROUND = Duration.ofMillis(500);

  /// Two for each quarter that [Flatness] compares, however slow the machine.
  private static final int FEWEST_ROUNDS = 8;

  private static final int PLATFORM_THREADS = 4;
  private static final int VIRTUAL_THREADS = 12;

  private final long seed;
  private final Duration duration;
  private final SplittableRandom random;
  private final Judge judge;
  private final Flatness heap;
  private final Flatness resident;

  Soak(long seed, Duration duration) {
    this.seed = seed;
    this.duration = duration;
    random = new SplittableRandom(seed);
    judge = new Judge(seed);
    int mostRounds = Math.toIntExact(duration.dividedBy(ROUND)) + FEWEST_ROUNDS;
    heap = Flatness.ofHeap(duration, mostRounds);
    resident = Flatness.ofResidentMemory(duration, mostRounds);
  }

  /// Returns if the run passes. A failure ends the process.
  void run() throws IOException, InterruptedException {
    System.err.printf("Soaking for %d s with seed %d.%n", duration.toSeconds(), seed);
    judge.overhearAllThreads();
    Watchdog watchdog = Watchdog.start(judge);
    Path folder = Files.createTempDirectory("cistern-soak").toRealPath();
    World lasting = new World(judge, random.split(), folder.resolve("lasting"));
    long start = System.nanoTime();
    Duration progressEvery = Duration.ofSeconds(Math.clamp(duration.toSeconds() / 4, 1, 60));
    Duration nextProgress = progressEvery;
    Duration elapsed = Duration.ZERO;
    int rounds = 0;
    while (elapsed.compareTo(duration) < 0 || rounds < FEWEST_ROUNDS) {
      World passing = new World(judge, random.split(), folder.resolve("passing"));
      work(List.of(lasting, passing));
      passing.close();
      lasting.rest();
      measure();
      watchdog.roundEnded();
      rounds++;
      elapsed = Duration.ofNanos(System.nanoTime() - start);
      if (elapsed.compareTo(nextProgress) >= 0) {
        nextProgress = elapsed.plus(progressEvery);
        System.err.printf(
            "%5d s: %,d operations, %s, %s%n",
            elapsed.toSeconds(), judge.operations(), heap.latest(), resident.latest());
      }
    }
    lasting.close();
    Files.delete(folder);
    conclude(rounds, elapsed);
  }

  private void work(List<World> worlds) throws InterruptedException {
    worlds.forEach(world -> world.setStormy(random.nextBoolean()));
    List<Worker> crew = new ArrayList<>();
    for (int index = 0; index < PLATFORM_THREADS + VIRTUAL_THREADS; index++) {
      Thread.Builder kind = index < PLATFORM_THREADS ? Thread.ofPlatform() : Thread.ofVirtual();
      kind.name("soak-" + index);
      crew.add(new Worker(judge, random.split(), worlds, crew, kind, index % 2 == 0));
    }
    crew.forEach(Worker::start);
    Thread.sleep(ROUND);
    crew.forEach(Worker::stop);
    for (Worker worker : crew) {
      worker.join();
    }
  }

  private void measure() {
    System.gc();
    // What the collection left, whatever another thread has allocated since.
    heap.add(
        ManagementFactory.getMemoryPoolMXBeans().stream()
            .filter(space -> space.getType() == MemoryType.HEAP)
            .mapToLong(space -> space.getCollectionUsage().getUsed())
            .sum());
    resident.add(Kernel.residentBytes());
  }

  private void conclude(int rounds, Duration elapsed) {
    for (Event event : Event.values()) {
      System.out.printf("%-28s %,14d%n", event, judge.countOf(event));
    }
    System.out.println(heap);
    System.out.println(resident);
    List<Event> missing = Stream.of(Event.values()).filter(e -> judge.countOf(e) == 0).toList();
    judge.require(missing.isEmpty(), "These never happened: " + missing);
    judge.require(heap.isFlat(), "Not flat. " + heap);
    judge.require(resident.isFlat(), "Not flat. " + resident);
    System.out.printf(
        "PASSED with seed %d: %,d operations in %d rounds and %d s.%n",
        seed, judge.operations(), rounds, elapsed.toSeconds());
  }
}
