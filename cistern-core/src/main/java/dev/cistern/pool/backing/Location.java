package dev.cistern.pool.backing;

import dev.cistern.spi.Block;
import dev.cistern.spi.MemoryResource;

/// A byte of a block of a resource.
public record Location(MemoryResource resource, Block block, long offset) {
  /// Follows this down through any stacked pools, to the resource that really has the byte.
  public Location bottom() {
    if (block instanceof NestedBlock nested) {
      Location start = nested.start();
      return new Location(start.resource, start.block, start.offset + offset).bottom();
    }
    return this;
  }
}
