package dev.cistern.pool;

import static dev.cistern.testing.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.cistern.Allocator;
import dev.cistern.LeakException;
import dev.cistern.MemoryBuffer;
import dev.cistern.Request;
import dev.cistern.host.Host;
import dev.cistern.spill.SpillStore;
import dev.cistern.spill.Spillable;
import dev.cistern.testing.FakeQueue;
import dev.cistern.testing.Log;
import dev.cistern.testing.Threads;
import java.lang.foreign.Arena;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.logging.LogRecord;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

final class LeakTest {
  @RegisterExtension final Log log = new Log();

  @Test
  void aLeakReportSaysWhereAndWhenSampledBuffersWereAllocated() {
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).sampleStacks(1).build();
        MemoryBuffer _ = pool.allocate(Request.of(50).ownedBy("outsider"))) {
      Allocator task = pool.child("task", MIB);
      Instant start = Instant.now();
      List<MemoryBuffer> leaked = Stream.generate(() -> loadWeights(task)).limit(3).toList();
      leaked.getFirst().close();
      String report = assertThrows(IllegalStateException.class, task::close).getMessage();
      assertThat(report)
          .contains("Sampled: task/weights 200 B in 2 buffers", "LeakTest.loadWeights(")
          .doesNotContain("outsider", "pool.engine.", "pool.diagnostics.");
      assertThat(Instant.parse(report.replaceAll("(?s).*allocated at (\\S+).*", "$1")))
          .isBetween(start, Instant.now());
      leaked.subList(1, 3).forEach(MemoryBuffer::close);
    }
  }

  @Test
  void aDumpListsEveryOwnerLargestFirst() {
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).name("main").build();
        Allocator task = pool.child("task", MIB);
        MemoryBuffer _ = pool.allocate(10);
        MemoryBuffer _ = loadWeights(task);
        MemoryBuffer _ = task.allocate(2048)) {
      assertThat(pool.dump().lines().skip(1))
          .containsExactly(
              "  task 2 KiB in 1 buffer",
              "  task/weights 100 B in 1 buffer",
              "  main 10 B in 1 buffer");
      assertThat(task.dump())
          .contains("allocator \"task\"", "  weights 100 B")
          .doesNotContain("main");
    }
  }

  @Test
  void everyWayToGetMemoryIsSampledUntilItIsFreed() throws InterruptedException {
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).sampleStacks(1).build();
        Allocator onQueue = pool.on(new FakeQueue());
        SpillStore store = SpillStore.builder().tier(pool).build()) {
      try (Arena arena = pool.arena();
          MemoryBuffer _ = pool.allocate(1);
          MemoryBuffer _ = pool.allocate(Request.of(2).dedicated());
          MemoryBuffer _ = pool.allocate(Request.of(3), Duration.ZERO);
          MemoryBuffer _ = pool.tryAllocate(4);
          MemoryBuffer _ = pool.tryAllocate(Request.of(5));
          MemoryBuffer _ = onQueue.allocate(6);
          Spillable _ = store.allocate(7);
          Spillable _ = store.adopt(pool.allocate(8))) {
        arena.allocate(9);
        assertThat(pool.dump().lines().filter(line -> line.startsWith("Sampled")))
            .map(line -> line.replaceAll(".* (\\d) B in 1 buffer.*", "$1"))
            .containsExactly("9", "8", "7", "6", "5", "4", "3", "2", "1");
      }
      assertThat(pool.dump()).doesNotContain("Sampled");
    }
  }

  @Test
  void aboutOneInSoManyIsSampled() {
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).sampleStacks(10).build()) {
      List<MemoryBuffer> all = Stream.generate(() -> pool.allocate(1)).limit(5000).toList();
      String count = pool.dump().replaceAll("(?s).*Sampled: [^\\n]* in (\\d+) buffers.*", "$1");
      // Nine standard deviations each way.
      assertThat(Integer.parseInt(count)).isBetween(300, 700);
      all.forEach(MemoryBuffer::close);
    }
  }

  @Test
  void aDroppedBufferIsLoggedWithItsStackAndStaysCharged() throws InterruptedException {
    MemoryPool pool = MemoryPool.builder(Host.memory()).name("drops").sampleStacks(1).build();
    pool.allocate(1).close();
    MemoryBuffer slice = sliceOfAClosedOwner(pool);
    for (int leak = 0; leak < 12; leak++) {
      loadWeights(pool);
    }
    Threads.eventually(
        () -> {
          System.gc();
          return pool.dump().contains("12 dropped without a close")
              && log.about("drops").size() > 1;
        });
    List<LogRecord> records = log.about("drops");
    assertThat(records)
        .hasSize(2)
        .allMatch(one -> one.getMessage().contains("100 B, owned by weights"));
    assertThat(records.getLast().getMessage()).contains("as 10 from this place");
    assertThat(Arrays.toString(records.getFirst().getThrown().getStackTrace()))
        .contains("loadWeights");
    assertThat(pool.stats().liveBuffers()).isEqualTo(13);
    slice.close();
  }

  @Test
  void systemPropertiesSetTheDefaultsAndABadOneIsNamed() {
    try {
      System.setProperty("cistern.sampleStacks", "1");
      System.setProperty("cistern.debug", "");
      try (MemoryPool byProperty = MemoryPool.builder(Host.memory()).build();
          MemoryPool plain =
              MemoryPool.builder(Host.memory()).sampleStacks(0).debug(false).build();
          MemoryBuffer guarded = byProperty.allocate(64);
          MemoryBuffer bare = plain.allocate(64)) {
        assertThat(byProperty.dump()).contains("Sampled");
        assertThat(plain.dump()).doesNotContain("Sampled");
        assertThat(guarded.reservedBytes()).isGreaterThan(bare.reservedBytes());
      }
      System.setProperty("cistern.sampleStacks", "all");
      assertThatIllegalArgumentException()
          .isThrownBy(() -> MemoryPool.builder(Host.memory()))
          .withMessageContainingAll("cistern.sampleStacks", "\"all\"");
    } finally {
      System.clearProperty("cistern.sampleStacks");
      System.clearProperty("cistern.debug");
    }
  }

  private static MemoryBuffer loadWeights(Allocator allocator) {
    return allocator.allocate(Request.of(100).ownedBy("weights"));
  }

  private static MemoryBuffer sliceOfAClosedOwner(Allocator allocator) {
    try (MemoryBuffer owner = allocator.allocate(7)) {
      return owner.slice(0, 1);
    }
  }

  @Test
  void aLeakHasItsOwnExceptionWithTheFiguresAndASecondCloseHasNot() {
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).build()) {
      Allocator task = pool.child("task", MIB);
      try (MemoryBuffer _ = loadWeights(task);
          MemoryBuffer _ = loadWeights(task);
          MemoryBuffer _ = task.allocate(7)) {
        LeakException leak = assertThrows(LeakException.class, task::close);
        assertThat(leak.liveBuffers()).isEqualTo(3);
        assertThat(leak.liveBytes()).isEqualTo(207);
        assertThat(leak.liveBytesByOwner())
            .containsExactly(Map.entry("weights", 200L), Map.entry("task", 7L));
        assertThat(assertThrows(IllegalStateException.class, task::close))
            .isNotInstanceOf(LeakException.class);
      }
    }
  }

  @Test
  void aQueueThatFailsHidesNoChildsLeak() {
    FakeQueue queue = new FakeQueue();
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).build();
        Allocator view = pool.on(queue)) {
      Allocator task = view.child("task", MIB);
      try (MemoryBuffer _ = task.allocate(100)) {
        task.allocate(100).close();
        queue.setBroken(true);
        assertThat(assertThrows(IllegalStateException.class, task::close).getSuppressed())
            .singleElement()
            .isInstanceOf(LeakException.class);
        queue.setBroken(false);
      }
    }
  }
}
