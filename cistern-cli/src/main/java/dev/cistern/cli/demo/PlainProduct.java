package dev.cistern.cli.demo;

import dev.cistern.cli.output.Failure;
import java.util.Arrays;
import java.util.Locale;
import java.util.SplittableRandom;

/// The demo's input and reference result, on the Java heap: a left matrix of any height, times a
/// square right one. Rows are generated on demand, so heap use does not grow with the height.
final class PlainProduct {
  private final float[][] right;

  PlainProduct(int width) {
    right = new float[width][];
    Arrays.setAll(right, row -> randomRow(~row));
  }

  int width() {
    return right.length;
  }

  float[] leftRow(long row) {
    return randomRow(row);
  }

  float[] rightRow(long row) {
    return right[(int) row];
  }

  /// Throws unless `actual` is bit-identical to that row of the product.
  void check(long row, float[] actual) throws Failure {
    float[] left = leftRow(row);
    float[] expected = new float[width()];
    for (int k = 0; k < left.length; k++) {
      float factor = left[k];
      float[] terms = right[k];
      for (int column = 0; column < expected.length; column++) {
        expected[column] += factor * terms[column];
      }
    }
    int wrong = Arrays.mismatch(expected, actual);
    if (wrong >= 0) {
      throw Failure.fault(
          String.format(
              Locale.ROOT,
              "The pooled product has %s at row %d, column %d, where the plain one has %s.",
              actual[wrong],
              row,
              wrong,
              expected[wrong]));
    }
  }

  private float[] randomRow(long seed) {
    SplittableRandom random = new SplittableRandom(seed);
    float[] values = new float[width()];
    for (int column = 0; column < values.length; column++) {
      values[column] = 2 * random.nextFloat() - 1;
    }
    return values;
  }
}
