package dev.cistern.pool.buffer;

import dev.cistern.pool.backing.Hole;
import dev.cistern.pool.engine.Pool;
import dev.cistern.spi.Block;
import org.jspecify.annotations.Nullable;

/// Where a buffer's memory came from, and goes back to.
public abstract class Origin {
  public abstract Pool pool();

  /// Returns the block that a live buffer of this origin lies in.
  public abstract Block blockOf(PooledBuffer buffer);

  /// Returns the size of all that is set aside for a live buffer of this origin.
  public abstract long reservedBytesOf(PooledBuffer buffer);

  /// Tells whether a buffer of this origin has its block to itself.
  public boolean isOwnBlock() {
    return false;
  }

  /// See [TierAccess#holeOf].
  public @Nullable Hole holeOf(PooledBuffer buffer) {
    return null;
  }

  /// See [TierAccess#unitOf].
  public @Nullable Hole unitOf(PooledBuffer buffer, long holeBytes) {
    return null;
  }

  /// Counts a closed buffer's memory as a buffer of `byteSize` from now on, if that is the memory
  /// which such a request would get. The closed buffer is then never taken back.
  public boolean refit(PooledBuffer closed, long byteSize) {
    return closed.byteSize() == byteSize;
  }

  /// Does the same with the first part of the memory, and returns a closed buffer for the rest; or
  /// null if it cannot be divided.
  public @Nullable PooledBuffer carve(PooledBuffer closed, long byteSize) {
    return null;
  }

  /// Takes the memory back once the queues are done with it.
  public void freeInOrder(PooledBuffer buffer, Queues queues) {
    pool().freeInOrder(buffer, queues);
  }

  /// Takes the memory back and tells nobody. Called once for each buffer placed here.
  public abstract void takeBack(PooledBuffer buffer);

  /// Takes the memory back, and tells whoever is waiting for some.
  public void free(PooledBuffer buffer) {
    try {
      takeBack(buffer);
    } finally {
      pool().afterFree();
    }
  }
}
