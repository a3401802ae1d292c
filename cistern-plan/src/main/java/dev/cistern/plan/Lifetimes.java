package dev.cistern.plan;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/// The buffers that a [Planner] places, each under an id of its own. Immutable.
///
/// ```java
/// Lifetimes lifetimes =
///     Lifetimes.builder()
///         .add(BufferLifetime.of("input", 0, 2, 4096))
///         .add(BufferLifetime.of("hidden", 1, 3, 8192).aligned(64))
///         .build();
/// ```
public final class Lifetimes {
  /// Leaves the planner room to add offsets and sizes without an overflow.
  private static final long MAX_TOTAL_BYTES = 1L << 60;

  /// Where the bytes of a buffer or view are: the buffer's index, and a range within that buffer.
  record Location(int index, long offset, long byteSize) {}

  /// Collects buffers. Not thread-safe.
  public static final class Builder {
    private final List<BufferLifetime> buffers = new ArrayList<>();
    private final Map<String, Location> locations = new HashMap<>();
    private long stackedBytes;
    private long highestFixedOffset;

    private Builder() {}

    /// Adds a buffer.
    ///
    /// @throws IllegalArgumentException if its id is taken, or if all the sizes, with their
    ///   alignments and the highest fixed offset, would add up to more than 1 EiB
    public Builder add(BufferLifetime buffer) {
      if (locations.containsKey(buffer.id())) {
        throw new IllegalArgumentException("The id '" + buffer.id() + "' is used twice");
      }
      long fixedOffset = Math.max(highestFixedOffset, buffer.fixedOffset().orElse(0));
      long roomBytes = MAX_TOTAL_BYTES - stackedBytes - fixedOffset;
      if (buffer.byteSize() > roomBytes || buffer.byteAlignment() > roomBytes - buffer.byteSize()) {
        throw new IllegalArgumentException("The sizes and offsets add up to more than 1 EiB");
      }
      highestFixedOffset = fixedOffset;
      stackedBytes += buffer.byteSize() + buffer.byteAlignment();
      locations.put(buffer.id(), new Location(buffers.size(), 0, buffer.byteSize()));
      buffers.add(buffer);
      return this;
    }

    /// Names a part of a buffer that was added.
    void addView(String id, String owner, long offset, long byteSize) {
      locations.put(id, new Location(find(locations, owner).index(), offset, byteSize));
    }

    /// Returns the buffers added so far.
    public Lifetimes build() {
      return new Lifetimes(List.copyOf(buffers), new HashMap<>(locations));
    }
  }

  private final List<BufferLifetime> buffers;
  private final Map<String, Location> locations;

  private Lifetimes(List<BufferLifetime> buffers, Map<String, Location> locations) {
    this.buffers = buffers;
    this.locations = locations;
  }

  /// Returns a builder that holds no buffer.
  public static Builder builder() {
    return new Builder();
  }

  /// Returns the buffers, in the order they were added.
  public List<BufferLifetime> buffers() {
    return buffers;
  }

  Location location(String id) {
    return find(locations, id);
  }

  private static Location find(Map<String, Location> locations, String id) {
    Location location = locations.get(id);
    if (location == null) {
      throw new IllegalArgumentException("No buffer has the id '" + id + "'");
    }
    return location;
  }
}
