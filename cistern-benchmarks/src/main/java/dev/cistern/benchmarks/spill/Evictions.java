package dev.cistern.benchmarks.spill;

import dev.cistern.spill.SpillStats.Step;
import dev.cistern.spill.SpillStore;
import dev.cistern.spill.Spillable;
import java.util.SplittableRandom;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/// One operation writes to data at random until some has to be brought in, which evicts other data.
/// Half of the data fits. The rest goes to a second pool, since disk I/O would hide the cost of
/// choosing a victim.
@State(Scope.Thread)
@SuppressWarnings("NullAway.Init") // JMH calls the setup.
public class Evictions {
  private static final int BYTES = 1 << 10;

  /// How many buffers the first tier holds.
  @Param("10000")
  public int resident;

  private final SplittableRandom random = new SplittableRandom(1);
  private SpillStore store;
  private Spillable[] all;
  private Object first;
  private long expectedEvictions;

  @Setup
  public void start(SpillFixture fixture) {
    long tierBytes = (long) resident * BYTES;
    SpillStore.Builder tiers = SpillStore.builder().tier(fixture.pool(tierBytes));
    store = fixture.closeAtTearDown(tiers.tier(fixture.pool(4 * tierBytes)).build());
    all = new Spillable[2 * resident];
    for (int index = 0; index < all.length; index++) {
      all[index] = store.allocate(BYTES);
      all[index].write().close();
    }
    first = all[all.length - 1].tier();
    expectedEvictions = store.stats().count(Step.EVICT);
  }

  @Benchmark
  public void run() {
    for (boolean hit = true; hit; ) {
      Spillable data = all[random.nextInt(all.length)];
      hit = data.tier().equals(first);
      data.write().close();
    }
    expectedEvictions++;
  }

  @TearDown
  public void checkOneEvictionEach() {
    long evictions = store.stats().count(Step.EVICT);
    if (evictions != expectedEvictions) {
      throw new IllegalStateException(evictions + " evictions, not " + expectedEvictions);
    }
  }
}
