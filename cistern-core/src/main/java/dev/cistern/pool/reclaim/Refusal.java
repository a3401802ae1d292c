package dev.cistern.pool.reclaim;

import dev.cistern.MemoryExhaustedException;
import dev.cistern.pool.diagnostics.RefusalReport;
import dev.cistern.pool.engine.PoolAllocator;
import dev.cistern.pool.limit.Shortage;
import org.jspecify.annotations.Nullable;

/// A shortage, and the request that met it: all that a refusal is made from, if it comes to one.
public final class Refusal {
  public final PoolAllocator allocator;
  public final long byteSize;
  public final Shortage shortage;

  /// Why a spill store could not make the room.
  public final @Nullable RuntimeException obstacle;

  public Refusal(
      PoolAllocator allocator,
      long byteSize,
      Shortage shortage,
      @Nullable RuntimeException obstacle) {
    this.allocator = allocator;
    this.byteSize = byteSize;
    this.shortage = shortage;
    this.obstacle = obstacle;
  }

  public MemoryExhaustedException exception() {
    return RefusalReport.of(this);
  }
}
