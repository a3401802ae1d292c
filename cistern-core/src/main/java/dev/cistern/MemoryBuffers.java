package dev.cistern;

import dev.cistern.pool.buffer.BufferList;
import java.util.List;

/// Buffers that were allocated together, as a list that cannot be changed. Each can be closed by
/// itself, or all of them at once.
public sealed interface MemoryBuffers extends List<MemoryBuffer>, AutoCloseable permits BufferList {
  /// Closes those that are still open.
  ///
  /// @throws IllegalStateException if this method was called before
  @Override
  void close();
}
