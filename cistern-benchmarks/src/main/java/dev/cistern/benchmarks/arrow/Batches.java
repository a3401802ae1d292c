package dev.cistern.benchmarks.arrow;

import dev.cistern.arrow.CisternArrow;
import dev.cistern.benchmarks.spill.SpillFixture;
import dev.cistern.host.Host;
import java.util.function.Supplier;
import org.apache.arrow.memory.AllocationManager;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.memory.netty.NettyAllocationManager;
import org.apache.arrow.memory.unsafe.UnsafeAllocationManager;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.Float8Vector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/// One call builds a record batch of a long, a double and a string of 8 to 23 bytes, and closes it.
/// One operation is a row.
@State(Scope.Thread)
@SuppressWarnings("NullAway.Init") // JMH calls the setup.
public class Batches {
  private static final long LIMIT_BYTES = 1L << 30;
  private static final byte[] TEXT = new byte[23];

  @Param("1024")
  public int rows;

  /// Whether the vectors start empty, and not at the size that they need.
  @Param("false")
  public boolean grows;

  private BufferAllocator allocator;

  @Setup
  public void start(SpillFixture fixture) {
    allocator =
        fixture.closeAtTearDown(
            switch (fixture.entrant) {
              case ARROW -> stock(() -> UnsafeAllocationManager.FACTORY);
              case ARROW_NETTY -> stock(() -> NettyAllocationManager.FACTORY);
              default -> CisternArrow.newAllocator(fixture.pool(Host.memory(), LIMIT_BYTES));
            });
  }

  @Benchmark
  public long run() {
    BigIntVector ids = new BigIntVector("id", allocator);
    Float8Vector prices = new Float8Vector("price", allocator);
    VarCharVector names = new VarCharVector("name", allocator);
    try (VectorSchemaRoot batch = VectorSchemaRoot.of(ids, prices, names)) {
      if (!grows) {
        ids.allocateNew(rows);
        prices.allocateNew(rows);
        names.allocateNew(16L * rows, rows);
      }
      for (int row = 0; row < rows; row++) {
        ids.setSafe(row, row);
        prices.setSafe(row, row / 4.0);
        names.setSafe(row, TEXT, 0, 8 + row % 16);
      }
      batch.setRowCount(rows);
      return ids.get(rows - 1) + names.getValueLength(rows - 1);
    }
  }

  /// The default backend's class fails if it is loaded before the allocator's.
  private static BufferAllocator stock(Supplier<AllocationManager.Factory> backend) {
    return new RootAllocator(
        RootAllocator.configBuilder()
            .allocationManagerFactory(backend.get())
            .maxAllocation(LIMIT_BYTES)
            .build());
  }
}
