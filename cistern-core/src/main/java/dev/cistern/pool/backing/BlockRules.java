package dev.cistern.pool.backing;

import dev.cistern.internal.Bytes;
import dev.cistern.pool.limit.Rule;
import dev.cistern.pool.limit.Shortage;
import dev.cistern.spi.MemoryResource;
import java.math.BigInteger;
import org.jspecify.annotations.Nullable;

/// The limits that a pool's blocks keep to, dedicated ones included.
///
/// @param minBytes the least size of a shared block, or 0 to let the pool choose
/// @param multipleBytes what every buffer's and block's size is a multiple of
public record BlockRules(long minBytes, long maxBytes, int maxBlocks, long multipleBytes) {
  public static final BlockRules NONE = new BlockRules(0, Long.MAX_VALUE, Integer.MAX_VALUE, 1);

  private static final String NAME = "regions";

  /// Returns these rules for a resource that has no block above `byteSize`.
  BlockRules atMost(long byteSize, long byteAlignment) {
    if (byteSize >= maxBytes) {
      return this;
    }
    long unitBytes = Math.max(multipleBytes, byteAlignment);
    long largestBytes = byteSize / unitBytes * unitBytes;
    return new BlockRules(Math.min(minBytes, largestBytes), largestBytes, maxBlocks, multipleBytes);
  }

  /// Returns these rules with a multiple that is also one of the alignment, and sizes that are such
  /// multiples. Rounding a size that has been rounded then changes nothing.
  BlockRules alignedTo(long byteAlignment) {
    if (equals(NONE)) {
      return this;
    }
    long common =
        BigInteger.valueOf(multipleBytes).gcd(BigInteger.valueOf(byteAlignment)).longValue();
    long multiple = Math.multiplyExact(multipleBytes / common, byteAlignment);
    long most = maxBytes == Long.MAX_VALUE ? maxBytes : maxBytes / multiple * multiple;
    if (most == 0) {
      throw new IllegalArgumentException(
          "No block can be a multiple of %d bytes and at most %d.".formatted(multiple, maxBytes));
    }
    long least = Math.ceilDiv(minBytes, multiple) * multiple;
    return new BlockRules(Math.min(least, most), most, maxBlocks, multiple);
  }

  public long toMultiple(long byteSize) {
    // A division would be a good part of the cost of an allocation.
    return Long.bitCount(multipleBytes) == 1
        ? Bytes.alignUp(byteSize, multipleBytes)
        : Math.ceilDiv(byteSize, multipleBytes) * multipleBytes;
  }

  public long minBlockFor(long roundedBytes) {
    return Math.max(minBytes, roundedBytes);
  }

  /// See [Layout#ruleAgainst].
  public @Nullable Shortage against(long largestBytes, long roundedBytes, MemoryResource resource) {
    if (largestBytes > maxBytes) {
      boolean isOwn = largestBytes <= resource.largestBlockBytes();
      String violation = "it needs more than the largest block, " + Bytes.format(maxBytes);
      Rule rule =
          isOwn
              ? new Rule(NAME, maxBytes, violation, "Allow larger blocks")
              : new Rule(resource.toString(), maxBytes, violation, "Split the data");
      return new Shortage(rule, largestBytes - maxBytes, true);
    }
    return Math.ceilDiv(roundedBytes, maxBytes) > maxBlocks
        ? new Shortage(countRule(), 1, true)
        : null;
  }

  /// Giving back any one block would do, so one byte is said to be missing.
  Shortage tooManyBlocks() {
    return new Shortage(countRule(), 1);
  }

  private Rule countRule() {
    String violation = "it needs more than the " + maxBlocks + " blocks that the pool may have";
    return new Rule(NAME, Long.MAX_VALUE, violation, "Allow more or larger blocks");
  }
}
