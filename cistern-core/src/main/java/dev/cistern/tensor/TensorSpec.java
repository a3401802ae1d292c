package dev.cistern.tensor;

import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/// A tensor without its memory: a data type, and a shape in row-major order. Immutable.
public final class TensorSpec {
  private final DataType type;
  private final long[] shape;
  private final long elementCount;
  private final long byteSize;

  private TensorSpec(DataType type, long[] shape) {
    this.type = Objects.requireNonNull(type);
    this.shape = shape;
    if (Arrays.stream(shape).anyMatch(length -> length < 0)) {
      throw new IllegalArgumentException("A dimension is negative: " + this);
    }
    try {
      elementCount = productOf(shape);
      byteSize =
          type.bitSize() < Byte.SIZE
              ? Math.ceilDiv(elementCount, Byte.SIZE / type.bitSize())
              : Math.multiplyExact(elementCount, type.bitSize() / Byte.SIZE);
    } catch (ArithmeticException overflow) {
      throw new IllegalArgumentException("The size of " + this + " overflows a long.", overflow);
    }
  }

  /// Returns a spec. With no dimension it is a scalar, which has one element.
  ///
  /// @throws IllegalArgumentException if a dimension is negative, or the size overflows a `long`
  public static TensorSpec of(DataType type, long... shape) {
    return new TensorSpec(type, shape.clone());
  }

  /// Returns the type of the elements.
  public DataType dataType() {
    return type;
  }

  /// Returns a copy of the shape.
  public long[] shape() {
    return shape.clone();
  }

  /// Returns the number of dimensions.
  public int rank() {
    return shape.length;
  }

  /// Returns the length along an axis.
  ///
  /// @throws IndexOutOfBoundsException unless `0 <= axis < rank()`
  public long dimension(int axis) {
    return shape[Objects.checkIndex(axis, shape.length)];
  }

  /// Returns the number of elements.
  public long elementCount() {
    return elementCount;
  }

  /// Returns the size of the elements, rounded up to a whole byte.
  public long byteSize() {
    return byteSize;
  }

  /// Returns the same elements in another shape. One dimension may be -1, which stands for whatever
  /// is left.
  ///
  /// @throws IllegalArgumentException if the number of elements would change, or -1 is ambiguous
  public TensorSpec reshape(long... shape) {
    long[] lengths = shape.clone();
    int open = Arrays.stream(lengths).boxed().toList().indexOf(-1L);
    if (open >= 0) {
      lengths[open] = 1;
      // If another dimension is -1 or 0, this one stays -1, and is refused below.
      long others =
          Arrays.stream(lengths).allMatch(n -> n > 0) ? of(type, lengths).elementCount : 0;
      lengths[open] = others == 0 ? -1 : elementCount / others;
    }
    if (Arrays.stream(lengths).anyMatch(n -> n < 0)
        || of(type, lengths).elementCount != elementCount) {
      throw new IllegalArgumentException(
          "Cannot reshape the %d elements of %s to %s."
              .formatted(elementCount, this, Arrays.toString(shape)));
    }
    return new TensorSpec(type, lengths);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof TensorSpec that
        && type == that.type
        && Arrays.equals(shape, that.shape);
  }

  @Override
  public int hashCode() {
    return 31 * type.name().hashCode() + Arrays.hashCode(shape);
  }

  /// Returns text such as `FLOAT32[8, 512]`.
  @Override
  public String toString() {
    return type + Arrays.toString(shape);
  }

  /// Returns this spec with another length along the first axis.
  TensorSpec withRows(long rows) {
    long[] lengths = shape.clone();
    lengths[0] = rows;
    return new TensorSpec(type, lengths);
  }

  /// A 0 anywhere makes the product 0, however large the rest is.
  private static long productOf(long[] lengths) {
    return Arrays.stream(lengths).anyMatch(length -> length == 0)
        ? 0
        : Arrays.stream(lengths).reduce(1, Math::multiplyExact);
  }
}
