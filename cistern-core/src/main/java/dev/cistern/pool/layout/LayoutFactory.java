package dev.cistern.pool.layout;

import dev.cistern.placement.Buddies;
import dev.cistern.placement.Placement;
import dev.cistern.placement.Ranges;
import dev.cistern.placement.SlabGeometry;
import dev.cistern.pool.backing.BlockHeap;
import dev.cistern.pool.backing.BlockRules;
import dev.cistern.pool.backing.Upstream;
import dev.cistern.pool.buffer.Deallocator;
import java.util.function.BiFunction;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/// What a `Strategy` stands for: a way to make a pool's layout, and the rules for its blocks.
public final class LayoutFactory {
  public static final LayoutFactory AUTO =
      new LayoutFactory((deallocator, _) -> new AutoLayout(deallocator), BlockRules.NONE, null);
  public static final LayoutFactory PASS_THROUGH =
      new LayoutFactory(
          (deallocator, _) -> new DedicatedLayout(deallocator), BlockRules.NONE, null);
  public static final LayoutFactory BUDDY = inBlocks(Buddies::new, BlockRules.NONE);

  public final BlockRules blockRules;
  private final BiFunction<Deallocator, @Nullable SlabState, Layout> layouts;
  private final @Nullable SlabGeometry shape;

  private LayoutFactory(
      BiFunction<Deallocator, @Nullable SlabState, Layout> layouts,
      BlockRules blockRules,
      @Nullable SlabGeometry shape) {
    this.layouts = layouts;
    this.blockRules = blockRules;
    this.shape = shape;
  }

  public static LayoutFactory regions(BlockRules rules) {
    return inBlocks(Ranges::quick, rules);
  }

  public static LayoutFactory slabs(SlabGeometry shape) {
    return new LayoutFactory(
        (deallocator, state) ->
            new SlabLayout(deallocator, fitted(shape, deallocator.upstream), state),
        BlockRules.NONE,
        shape);
  }

  public Layout layoutFor(Deallocator deallocator, @Nullable SlabState sharedState) {
    return layouts.apply(deallocator, sharedState);
  }

  /// Returns the shape of the superblocks on a backend, if this strategy has any.
  public @Nullable SlabGeometry shapeOn(Upstream upstream) {
    return shape == null ? null : fitted(shape, upstream);
  }

  private static SlabGeometry fitted(SlabGeometry shape, Upstream upstream) {
    return shape.withBlocksOfAtLeast(upstream.defaultAlignment);
  }

  private static LayoutFactory inBlocks(LongFunction<Placement> placements, BlockRules rules) {
    return new LayoutFactory(
        (deallocator, _) ->
            new ExactLayout(
                deallocator,
                new BlockHeap(
                    deallocator.upstream, placements.apply(deallocator.upstream.defaultAlignment))),
        rules,
        null);
  }
}
