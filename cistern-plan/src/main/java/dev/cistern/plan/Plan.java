package dev.cistern.plan;

import dev.cistern.Allocator;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.Request;
import dev.cistern.spi.MemoryResource;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/// An offset for every buffer, such that no two hold the same byte at the same step. Immutable.
///
/// Every plan has passed a check that shares no logic with the [Planner].
public final class Plan {
  private final Lifetimes lifetimes;
  private final long[] offsets;
  private final long peakBytes;
  private final long lowerBoundBytes;
  private final long byteAlignment;
  private final boolean optimal;
  private final @Nullable Obstacle obstacle;

  /// Checks `offsets`, which it keeps. `provenBytes` is a peak that no plan can go below.
  Plan(Lifetimes lifetimes, long[] offsets, long provenBytes, @Nullable Obstacle obstacle) {
    Checker checked = Checker.check(lifetimes.buffers(), offsets);
    this.lifetimes = lifetimes;
    this.offsets = offsets;
    this.peakBytes = checked.peakBytes();
    this.lowerBoundBytes = checked.lowerBoundBytes();
    this.byteAlignment =
        lifetimes.buffers().stream().mapToLong(BufferLifetime::byteAlignment).max().orElse(1);
    this.optimal = peakBytes <= Math.max(lowerBoundBytes, provenBytes);
    this.obstacle = obstacle;
  }

  /// Checks offsets that were found earlier or elsewhere, one for each of [Lifetimes#buffers()].
  ///
  /// @throws IllegalArgumentException if the count is wrong, an offset is negative, misaligned or
  ///   not the fixed one, or two buffers overlap; the message names the buffers and the step
  public static Plan of(Lifetimes lifetimes, long... offsets) {
    return new Plan(lifetimes, offsets.clone(), 0, null);
  }

  /// Returns what was planned.
  public Lifetimes lifetimes() {
    return lifetimes;
  }

  /// Returns where a buffer or a view starts.
  ///
  /// @throws IllegalArgumentException if none has that id
  public long offset(String id) {
    Lifetimes.Location location = lifetimes.location(id);
    return offsets[location.index()] + location.offset();
  }

  /// Returns the size of the allocation that serves this plan, with all padding for alignment.
  public long peakBytes() {
    return peakBytes;
  }

  /// Returns the alignment of the allocation that serves this plan: the largest of any buffer.
  public long byteAlignment() {
    return byteAlignment;
  }

  /// Returns a peak that no plan can go below: the most bytes that are live at one step, or the end
  /// of a single buffer if that is more. The best plan may lie above it.
  public long lowerBoundBytes() {
    return lowerBoundBytes;
  }

  /// Tells whether it is proven that no plan has a lower peak: this one is at the lower bound, or
  /// the search ruled out all that lies between.
  public boolean isOptimal() {
    return optimal;
  }

  /// Returns the proof that no plan fits the planner's capacity, if there is one. A plan that is
  /// above the capacity without it means only that the time or the work ran out.
  public Optional<Obstacle> obstacle() {
    return Optional.ofNullable(obstacle);
  }

  /// Returns the limit that a pool on `resource` needs to serve this plan. That is the peak and the
  /// resource's own rounding, which a pool's limit counts. A child's quota needs only the peak.
  public long poolLimitBytes(MemoryResource resource) {
    long alignment = Math.max(byteAlignment, resource.defaultAlignment());
    return peakBytes == 0 ? 0 : Math.max(peakBytes, resource.footprintBytes(peakBytes, alignment));
  }

  /// Makes the one allocation that serves this plan: [#peakBytes()] at [#byteAlignment()]. It is
  /// dedicated, so no strategy rounds it up or finds it too large for a slab.
  ///
  /// @throws MemoryExhaustedException if there is no room
  /// @throws IllegalStateException if `allocator` is closed
  public PlannedMemory allocate(Allocator allocator) {
    Request request = Request.of(peakBytes).aligned(byteAlignment).dedicated().ownedBy("plan");
    return new PlannedMemory(this, allocator.allocate(request));
  }

  @Override
  public String toString() {
    return "Plan of %s buffers: peak %s bytes, lower bound %s%s"
        .formatted(offsets.length, peakBytes, lowerBoundBytes, optimal ? ", optimal" : "");
  }
}
