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

  /// Where the bytes of an id are: in which buffer, and in which part of it.
  record Name(int index, long offset, long byteSize) {}

  /// Collects buffers. Not thread-safe.
  public static final class Builder {
    private final List<BufferLifetime> buffers = new ArrayList<>();
    private final Map<String, Name> names = new HashMap<>();
    private long stackedBytes;
    private long highestFixedOffset;

    private Builder() {}

    /// Adds a buffer.
    ///
    /// @throws IllegalArgumentException if its id is taken, or if all the sizes, with their
    ///   alignments and the highest fixed offset, would add up to more than 1 EiB
    public Builder add(BufferLifetime buffer) {
      if (names.containsKey(buffer.id())) {
        throw new IllegalArgumentException("The id '" + buffer.id() + "' is used twice");
      }
      long fixedOffset = Math.max(highestFixedOffset, buffer.fixedOffset().orElse(0));
      long roomBytes = MAX_TOTAL_BYTES - stackedBytes - fixedOffset;
      if (buffer.byteSize() > roomBytes || buffer.byteAlignment() > roomBytes - buffer.byteSize()) {
        throw new IllegalArgumentException("The sizes and offsets add up to more than 1 EiB");
      }
      highestFixedOffset = fixedOffset;
      stackedBytes += buffer.byteSize() + buffer.byteAlignment();
      names.put(buffer.id(), new Name(buffers.size(), 0, buffer.byteSize()));
      buffers.add(buffer);
      return this;
    }

    /// Names a part of a buffer that was added.
    void name(String id, String owner, long offset, long byteSize) {
      names.put(id, new Name(find(names, owner).index(), offset, byteSize));
    }

    /// Returns the buffers added so far.
    public Lifetimes build() {
      return new Lifetimes(List.copyOf(buffers), new HashMap<>(names));
    }
  }

  private final List<BufferLifetime> buffers;
  private final Map<String, Name> names;

  private Lifetimes(List<BufferLifetime> buffers, Map<String, Name> names) {
    this.buffers = buffers;
    this.names = names;
  }

  /// Returns a builder that holds no buffer.
  public static Builder builder() {
    return new Builder();
  }

  /// Returns the buffers, in the order they were added.
  public List<BufferLifetime> buffers() {
    return buffers;
  }

  Name name(String id) {
    return find(names, id);
  }

  private static Name find(Map<String, Name> names, String id) {
    Name name = names.get(id);
    if (name == null) {
      throw new IllegalArgumentException("No buffer has the id '" + id + "'");
    }
    return name;
  }
}
