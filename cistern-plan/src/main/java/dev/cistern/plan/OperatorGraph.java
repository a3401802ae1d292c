package dev.cistern.plan;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/// Derives [Lifetimes] from operators, given in the order they run. Not thread-safe.
///
/// Each operator is one step. A buffer lives from the operator that first writes it through the
/// last that uses it, so an operator's inputs and outputs never share bytes. Using a view is using
/// its owner.
///
/// ```java
/// Lifetimes lifetimes =
///     OperatorGraph.create()
///         .buffer("x", 4096, 64)
///         .buffer("qk", 8192, 64)
///         .view("k", "qk", 4096, 4096)
///         .buffer("y", 4096, 64)
///         .input("x")
///         .operator(List.of("x"), List.of("qk"))
///         .operator(List.of("k"), List.of("y"))
///         .output("y")
///         .lifetimes();
/// ```
///
/// A method that throws changes nothing.
public final class OperatorGraph {
  private static final class Owner {
    private final BufferLifetime declared;
    private boolean hasData;
    private boolean isOutput;
    private long lower;
    private long upper;

    Owner(BufferLifetime declared) {
      this.declared = declared;
    }
  }

  private record Region(Owner owner, long offset, long byteSize) {}

  private final List<Owner> owners = new ArrayList<>();
  private final Map<String, Region> regions = new HashMap<>();
  private long steps;

  private OperatorGraph() {}

  /// Returns a graph with no buffer and no operator.
  public static OperatorGraph create() {
    return new OperatorGraph();
  }

  /// Declares a buffer.
  ///
  /// @throws IllegalArgumentException if `id` is taken, is empty or has white space at an end,
  ///   `byteSize` is negative, or `byteAlignment` is not a power of two
  public OperatorGraph buffer(String id, long byteSize, long byteAlignment) {
    requireNew(id);
    Owner owner = new Owner(BufferLifetime.of(id, 0, 0, byteSize).aligned(byteAlignment));
    owners.add(owner);
    regions.put(id, new Region(owner, 0, byteSize));
    return this;
  }

  /// Declares a name for a part of a buffer or of another view, such as a slice or a reshape. It
  /// takes no memory of its own.
  ///
  /// @throws IllegalArgumentException if `id` is taken, is empty or has white space at an end, or
  ///   `owner` is not declared
  /// @throws IndexOutOfBoundsException if the part is not inside `owner`
  public OperatorGraph view(String id, String owner, long offset, long byteSize) {
    requireNew(id);
    Region whole = region(owner);
    Objects.checkFromIndexSize(offset, byteSize, whole.byteSize);
    regions.put(id, new Region(whole.owner, whole.offset + offset, byteSize));
    return this;
  }

  /// Says that a buffer is filled before the first operator runs.
  ///
  /// @throws IllegalArgumentException if `id` is not declared
  public OperatorGraph input(String id) {
    Owner owner = region(id).owner;
    owner.hasData = true;
    owner.lower = 0;
    owner.upper = Math.max(owner.upper, 1);
    return this;
  }

  /// Says that a buffer keeps its data after the last operator. Weights that serve many runs are
  /// both inputs and outputs.
  ///
  /// @throws IllegalArgumentException if `id` is not declared
  public OperatorGraph output(String id) {
    region(id).owner.isOutput = true;
    return this;
  }

  /// Adds the next operator. Its scratch space is an output that nothing reads.
  ///
  /// @throws IllegalArgumentException if an id is not declared, or one of `inputs` is neither an
  ///   [#input] of the graph nor written by an earlier operator
  public OperatorGraph operator(List<String> inputs, List<String> outputs) {
    List<Owner> used = new ArrayList<>();
    for (String id : inputs) {
      used.add(region(id).owner);
      if (!used.getLast().hasData) {
        throw new IllegalArgumentException(
            "Operator %s reads '%s', which is no input and is not written before"
                .formatted(steps, id));
      }
    }
    outputs.forEach(id -> used.add(region(id).owner));
    for (Owner owner : used) {
      owner.lower = owner.hasData ? owner.lower : steps;
      owner.upper = steps + 1;
      owner.hasData = true;
    }
    steps++;
    return this;
  }

  /// Returns the lifetimes so far. A plan of them knows the views by their ids too. A buffer that
  /// nothing uses has an empty lifetime.
  ///
  /// @throws IllegalStateException if an [#output] is neither written nor an [#input]
  /// @throws IllegalArgumentException if the sizes add up to more than 1 EiB
  public Lifetimes lifetimes() {
    Lifetimes.Builder lifetimes = Lifetimes.builder();
    for (Owner owner : owners) {
      BufferLifetime declared = owner.declared;
      if (owner.isOutput && !owner.hasData) {
        throw new IllegalStateException("Nothing writes the output '" + declared.id() + "'");
      }
      long upper = Math.max(owner.upper, owner.isOutput ? steps : 0);
      lifetimes.add(
          BufferLifetime.of(declared.id(), owner.lower, upper, declared.byteSize())
              .aligned(declared.byteAlignment()));
    }
    regions.forEach(
        (id, region) ->
            lifetimes.addView(id, region.owner.declared.id(), region.offset, region.byteSize));
    return lifetimes.build();
  }

  private void requireNew(String id) {
    BufferLifetime.requireId(id);
    if (regions.containsKey(id)) {
      throw new IllegalArgumentException("The id '" + id + "' is used twice");
    }
  }

  private Region region(String id) {
    Region region = regions.get(id);
    if (region == null) {
      throw new IllegalArgumentException("No buffer or view is declared as '" + id + "'");
    }
    return region;
  }
}
