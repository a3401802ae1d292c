package dev.cistern.benchmarks.spill;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import dev.cistern.pool.MemoryPool;
import dev.cistern.spill.EvictionPolicy;
import dev.cistern.spill.SpillStats;
import dev.cistern.spill.SpillStore;
import dev.cistern.spill.Spillable;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/// One operation multiplies two square float matrices tile by tile: in plain buffers, or in a store
/// with a quarter of the memory that the three matrices need, with hints and prefetch.
///
/// A step is one product of two tiles. Steps go by row, then column, then depth.
@State(Scope.Thread)
@SuppressWarnings("NullAway.Init") // JMH calls the setup.
public class TiledProduct {
  private static final int STEPS_AHEAD = 2;

  private record Tile(
      Supplier<Lease> read, Supplier<Lease> write, Runnable prefetch, LongConsumer nextUse) {}

  @Param("4096")
  public int order;

  @Param("512")
  public int tileOrder;

  private int side;
  private Tile[] left;
  private Tile[] right;
  private Tile[] result;
  private TileKernel kernel;
  private @Nullable SpillStore store;

  /// Keeps counting across calls, so that hints can refer to steps of the next call.
  private long step;

  @Setup
  public void start(SpillFixture fixture) {
    side = order / tileOrder;
    kernel = new TileKernel(tileOrder);
    Supplier<Tile> tiles = tilesOf(fixture);
    left = matrix(tiles, 1);
    right = matrix(tiles, 2);
    result = matrix(tiles, 3);
  }

  @Benchmark
  public void run(IoCounters ioCounters) {
    if (store == null) {
      multiply();
    } else {
      SpillStats before = store.stats();
      multiply();
      ioCounters.addCall(before, store.stats());
    }
  }

  /// Checks one value of each tile. They are whole numbers, which sum exactly in any order.
  @TearDown
  public void check() {
    for (int tile = 0; tile < result.length; tile++) {
      int within = tile % tileOrder;
      int row = tile / side * tileOrder + within;
      int column = tile % side * tileOrder + within;
      float expected = 0;
      for (int k = 0; k < order; k++) {
        expected += valueAt(1, row, k) * valueAt(2, k, column);
      }
      try (Lease lease = result[tile].read().get()) {
        if (lease.segment().getAtIndex(JAVA_FLOAT, (tileOrder + 1L) * within) != expected) {
          throw new IllegalStateException("Tile " + tile + " of the product is wrong.");
        }
      }
    }
  }

  private void multiply() {
    int steps = side * side * side;
    for (long end = step + steps; step < end; step++) {
      leftAt(step + STEPS_AHEAD).prefetch().run();
      rightAt(step + STEPS_AHEAD).prefetch().run();
      resultAt(step + STEPS_AHEAD).prefetch().run();
      try (Lease a = leftAt(step).read().get();
          Lease b = rightAt(step).read().get();
          Lease sum = resultAt(step).write().get()) {
        if (depthAt(step) == 0) {
          sum.segment().fill((byte) 0);
        }
        kernel.addProduct(a.segment(), b.segment(), sum.segment());
        long toLeft = columnAt(step) < side - 1 ? side : steps - (side - 1L) * side;
        leftAt(step).nextUse().accept(step + toLeft);
        rightAt(step).nextUse().accept(step + (long) side * side);
        resultAt(step).nextUse().accept(step + (depthAt(step) < side - 1 ? 1 : steps - side + 1));
      }
    }
  }

  private Supplier<Tile> tilesOf(SpillFixture fixture) {
    long tileBytes = (long) tileOrder * tileOrder * Float.BYTES;
    long allBytes = 3L * side * side * tileBytes;
    if (!fixture.isStore()) {
      MemoryPool pool = fixture.pool(allBytes);
      return () -> {
        MemoryBuffer buffer = fixture.closeAtTearDown(pool.allocate(tileBytes));
        return new Tile(buffer::lease, buffer::lease, () -> {}, _ -> {});
      };
    }
    SpillStore hinted =
        fixture.closeAtTearDown(
            fixture.overDisk(allBytes / 4).policy(EvictionPolicy.hinted()).build());
    store = hinted;
    return () -> {
      Spillable data = hinted.allocate(tileBytes);
      return new Tile(data::read, data::write, data::prefetch, data::hintNextUse);
    };
  }

  private Tile[] matrix(Supplier<Tile> tiles, int seed) {
    Tile[] matrix = new Tile[side * side];
    for (int tile = 0; tile < matrix.length; tile++) {
      matrix[tile] = tiles.get();
      try (Lease lease = matrix[tile].write().get()) {
        for (int at = 0; at < tileOrder * tileOrder; at++) {
          int row = tile / side * tileOrder + at / tileOrder;
          int column = tile % side * tileOrder + at % tileOrder;
          lease.segment().setAtIndex(JAVA_FLOAT, at, valueAt(seed, row, column));
        }
      }
    }
    return matrix;
  }

  private float valueAt(int seed, int row, int column) {
    int index = (seed * order + row) * order + column;
    return (float) ((index * 0x9E3779B9) >> 28);
  }

  private Tile leftAt(long at) {
    return left[rowAt(at) * side + depthAt(at)];
  }

  private Tile rightAt(long at) {
    return right[depthAt(at) * side + columnAt(at)];
  }

  private Tile resultAt(long at) {
    return result[rowAt(at) * side + columnAt(at)];
  }

  private int rowAt(long at) {
    return (int) (at / side / side % side);
  }

  private int columnAt(long at) {
    return (int) (at / side % side);
  }

  private int depthAt(long at) {
    return (int) (at % side);
  }
}
