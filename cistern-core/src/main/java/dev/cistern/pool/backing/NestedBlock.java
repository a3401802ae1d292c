package dev.cistern.pool.backing;

import dev.cistern.spi.Block;

/// A block that is a buffer of a lower pool. Its address is that buffer's position.
public interface NestedBlock extends Block {
  /// Returns where its first byte lies in the block that the lower pool was given.
  Location start();
}
