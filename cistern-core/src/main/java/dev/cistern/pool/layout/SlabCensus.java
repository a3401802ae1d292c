package dev.cistern.pool.layout;

import dev.cistern.placement.SlabGeometry;
import java.util.List;

/// How a slab pool's superblocks are used.
///
/// @param usable how many of them can have memory: all, unless fewer were preallocated
/// @param classes from the smallest block to the largest; an empty superblock is in none
public record SlabCensus(SlabGeometry shape, int usable, List<SizeClass> classes) {
  public record SizeClass(long superblocks, long usedBlocks) {}
}
