package dev.cistern.pool.backing;

import dev.cistern.internal.Bytes;
import dev.cistern.spi.Block;
import java.util.OptionalLong;

/// A range, `[start, end)` of a block, that closing buffers would leave free.
///
/// @param origin for buddies, the position from which a range must lie at a multiple of its size
public record Hole(Block block, long start, long end, OptionalLong origin) {
  public Hole(Block block, long start, long end) {
    this(block, start, end, OptionalLong.empty());
  }

  /// Tells whether a request of this rounded size would fit in `[from, to)` of the same block.
  public boolean fits(long byteSize, long from, long to) {
    long first =
        origin.isPresent()
            ? origin.getAsLong() + Bytes.alignUp(from - origin.getAsLong(), byteSize)
            : from;
    return to - first >= byteSize;
  }
}
