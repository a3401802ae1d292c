package dev.cistern.pool.engine;

import dev.cistern.spi.Block;
import org.jspecify.annotations.Nullable;

/// Where a handle's memory came from, and goes back to.
abstract class Home {
  abstract Pool pool();

  /// Returns the block that a live handle of this home lies in.
  abstract Block blockOf(Handle handle);

  /// Returns the size of all that is set aside for a live handle of this home.
  abstract long reservedBytesOf(Handle handle);

  /// Tells whether a handle of this home has its block to itself.
  boolean isOwnBlock() {
    return false;
  }

  /// See [Port#holeOf].
  @Nullable Hole holeOf(Handle handle) {
    return null;
  }

  /// See [Port#unitOf].
  @Nullable Hole unitOf(Handle handle, long holeBytes) {
    return null;
  }

  /// Counts a closed handle's memory as a buffer of `byteSize` from now on, if that is the memory
  /// which such a request would get. The closed handle is then never taken back.
  boolean refit(Handle closed, long byteSize) {
    return closed.byteSize() == byteSize;
  }

  /// Does the same with the first part of the memory, and returns a closed handle for the rest; or
  /// null if it cannot be divided.
  @Nullable Handle carve(Handle closed, long byteSize) {
    return null;
  }

  /// Takes the memory back once the queues are done with it.
  void freeInOrder(Handle handle, Queues queues) {
    pool().freeInOrder(handle, queues);
  }

  /// Takes the memory back and tells nobody. Called once for each handle placed here.
  abstract void takeBack(Handle handle);

  /// Takes the memory back, and tells whoever is waiting for some.
  void free(Handle handle) {
    try {
      takeBack(handle);
    } finally {
      pool().afterFree();
    }
  }
}
