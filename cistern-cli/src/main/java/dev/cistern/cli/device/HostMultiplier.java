package dev.cistern.cli.device;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.cistern.spill.Leases;
import java.lang.foreign.MemorySegment;

/// Multiplies tiles on the calling thread. The right tile and one row of the sums are copied into
/// arrays, so that the JIT can vectorise the inner loop.
final class HostMultiplier implements Multiplier {
  private final float[][] terms;
  private final float[] sums;

  HostMultiplier(int tileOrder) {
    terms = new float[tileOrder][tileOrder];
    sums = new float[tileOrder];
  }

  @Override
  public void addProduct(Leases tiles, int depth, int columns) {
    MemorySegment leftTile = tiles.get(0).segment();
    MemorySegment rightTile = tiles.get(1).segment();
    MemorySegment sum = tiles.get(2).segment();
    long rowBytes = (long) columns * Float.BYTES;
    for (int k = 0; k < depth; k++) {
      MemorySegment.copy(rightTile, JAVA_FLOAT, k * rowBytes, terms[k], 0, columns);
    }
    for (long row = 0; row * rowBytes < sum.byteSize(); row++) {
      MemorySegment.copy(sum, JAVA_FLOAT, row * rowBytes, sums, 0, columns);
      for (int k = 0; k < depth; k++) {
        float factor = leftTile.getAtIndex(JAVA_FLOAT, row * depth + k);
        addScaled(factor, terms[k], columns);
      }
      MemorySegment.copy(sums, 0, sum, JAVA_FLOAT, row * rowBytes, columns);
    }
  }

  private void addScaled(float factor, float[] row, int count) {
    for (int column = 0; column < count; column++) {
      sums[column] += factor * row[column];
    }
  }
}
