package dev.cistern.tensor;

import dev.cistern.Allocator;
import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import dev.cistern.Request;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.Objects;

/// A [TensorSpec] and a reference to a buffer of exactly its size, on any kind of memory.
///
/// Like a buffer, it may be used and closed by any thread, and each [#reshape] and [#slice] is a
/// further reference, closed on its own. Once it is closed, every method but [#spec()] throws
/// `IllegalStateException`.
///
/// A copy to or from an array covers the whole tensor, and throws `IllegalArgumentException` unless
/// the array has exactly that length and suits the data type:
///
/// | Array | Data types |
/// |---|---|
/// | `byte[]` | any: the raw bytes |
/// | `boolean[]` | `BOOL` |
/// | `short[]` | `INT16`, `UINT16`; the bits of `FLOAT16` and `BFLOAT16` |
/// | `int[]` | `INT32`, `UINT32` |
/// | `long[]` | `INT64`, `UINT64` |
/// | `float[]` | `FLOAT32`; `FLOAT16` and `BFLOAT16`, rounded to the nearest |
/// | `double[]` | `FLOAT64` |
public final class Tensor implements AutoCloseable {
  private static final List<DataType> BOOLEANS = List.of(DataType.BOOL);
  private static final List<DataType> SHORTS =
      List.of(DataType.INT16, DataType.UINT16, DataType.FLOAT16, DataType.BFLOAT16);
  private static final List<DataType> INTS = List.of(DataType.INT32, DataType.UINT32);
  private static final List<DataType> LONGS = List.of(DataType.INT64, DataType.UINT64);
  private static final List<DataType> FLOATS =
      List.of(DataType.FLOAT32, DataType.FLOAT16, DataType.BFLOAT16);
  private static final List<DataType> DOUBLES = List.of(DataType.FLOAT64);

  private final TensorSpec spec;
  private final MemoryBuffer buffer;

  private Tensor(TensorSpec spec, MemoryBuffer buffer) {
    this.spec = spec;
    this.buffer = buffer;
  }

  /// Returns a new tensor of unspecified contents.
  ///
  /// @throws IllegalArgumentException if a dimension is negative, or the size overflows a `long`
  /// @throws dev.cistern.MemoryExhaustedException if there is no room
  public static Tensor allocate(Allocator allocator, DataType type, long... shape) {
    return allocate(allocator, TensorSpec.of(type, shape));
  }

  /// Returns a new tensor of unspecified contents.
  ///
  /// @throws dev.cistern.MemoryExhaustedException if there is no room
  public static Tensor allocate(Allocator allocator, TensorSpec spec) {
    return new Tensor(spec, allocator.allocate(spec.byteSize()));
  }

  /// Returns a new tensor of unspecified contents, waiting for room if need be.
  ///
  /// @throws dev.cistern.MemoryExhaustedException when `timeout` has passed; at once if it could
  ///   never fit
  /// @throws InterruptedException if the thread is interrupted before or while it waits
  public static Tensor allocate(Allocator allocator, TensorSpec spec, Duration timeout)
      throws InterruptedException {
    return new Tensor(spec, allocator.allocate(Request.of(spec.byteSize()), timeout));
  }

  /// Returns a tensor whose own reference is `buffer`, so that closing either closes both. This is
  /// how to get one that is zeroed or has an owner: `adopt(spec, pool.allocate(request))`.
  ///
  /// @throws IllegalArgumentException unless `buffer` has exactly the tensor's size, and is aligned
  ///   for the data type; it then stays open
  public static Tensor adopt(TensorSpec spec, MemoryBuffer buffer) {
    requireFit(spec, buffer, buffer.byteSize() == spec.byteSize());
    return new Tensor(spec, buffer);
  }

  /// Returns a tensor over the start of `buffer`. It is a new reference: the caller still closes
  /// `buffer`, and may do so at once.
  ///
  /// @throws IllegalArgumentException if `buffer` is too small, or not aligned for the data type
  public static Tensor of(TensorSpec spec, MemoryBuffer buffer) {
    requireFit(spec, buffer, buffer.byteSize() >= spec.byteSize());
    return new Tensor(spec, buffer.slice(0, spec.byteSize()));
  }

  private static void requireFit(TensorSpec spec, MemoryBuffer buffer, boolean hasTheSize) {
    if (!hasTheSize) {
      throw new IllegalArgumentException(
          "%s needs %d bytes, but the buffer has %d."
              .formatted(spec, spec.byteSize(), buffer.byteSize()));
    }
    int elementBytes = Math.ceilDiv(spec.dataType().bitSize(), Byte.SIZE);
    long start = buffer.resource().hasAddresses() ? buffer.address() : buffer.offset();
    if (start % elementBytes != 0) {
      throw new IllegalArgumentException(
          "%s must start at a multiple of %d bytes.".formatted(spec, elementBytes));
    }
  }

  /// Returns the data type and the shape.
  public TensorSpec spec() {
    return spec;
  }

  /// Returns this tensor's own reference to its bytes, not a new one: closing either closes both.
  public MemoryBuffer buffer() {
    if (!buffer.isOpen()) {
      throw new IllegalStateException("This tensor, " + spec + ", is already closed.");
    }
    return buffer;
  }

  /// Gives the calling thread checked access to the bytes, as [MemoryBuffer#lease()] does.
  public Lease lease() {
    return buffer().lease();
  }

  /// Returns the same bytes in another shape, as [TensorSpec#reshape] describes.
  public Tensor reshape(long... shape) {
    TensorSpec reshaped = spec.reshape(shape);
    return new Tensor(reshaped, buffer().retain());
  }

  /// Returns `count` entries along the first axis, from `start`, over the same bytes.
  ///
  /// @throws IndexOutOfBoundsException if they are not all in this tensor, or it is a scalar
  /// @throws IllegalArgumentException if the slice would share a byte with 4-bit elements outside
  ///   it
  public Tensor slice(long start, long count) {
    Objects.checkFromIndexSize(start, count, spec.dimension(0));
    TensorSpec before = spec.withRows(start);
    TensorSpec part = spec.withRows(count);
    boolean endsEarly = start + count < spec.dimension(0);
    if (part.byteSize() > 0 && (endsInsideAByte(before) || (endsEarly && endsInsideAByte(part)))) {
      throw new IllegalArgumentException(
          "%d entries of %s from %d would start or end inside a byte."
              .formatted(count, spec, start));
    }
    return new Tensor(part, buffer().slice(before.byteSize(), part.byteSize()));
  }

  /// Copies every element to `target`, which may be on another kind of memory.
  ///
  /// @throws IllegalArgumentException if the specs differ, or the two tensors overlap
  /// @throws UnsupportedOperationException if the resources differ and the host can touch neither
  public void copyTo(Tensor target) {
    if (!spec.equals(target.spec)) {
      throw new IllegalArgumentException("Cannot copy " + spec + " to " + target.spec + ".");
    }
    buffer().copyTo(target.buffer());
  }

  /// Sets the raw bytes.
  public void copyFrom(byte[] source) {
    checked(source.length, spec.byteSize()).copyFrom(MemorySegment.ofArray(source));
  }

  /// Sets every element.
  public void copyFrom(boolean[] source) {
    MemoryBuffer bytes = checked("boolean", source.length, BOOLEANS);
    byte[] values = new byte[source.length];
    for (int index = 0; index < values.length; index++) {
      values[index] = (byte) (source[index] ? 1 : 0);
    }
    bytes.copyFrom(MemorySegment.ofArray(values));
  }

  /// Sets every element.
  public void copyFrom(short[] source) {
    checked("short", source.length, SHORTS).copyFrom(MemorySegment.ofArray(source));
  }

  /// Sets every element.
  public void copyFrom(int[] source) {
    checked("int", source.length, INTS).copyFrom(MemorySegment.ofArray(source));
  }

  /// Sets every element.
  public void copyFrom(long[] source) {
    checked("long", source.length, LONGS).copyFrom(MemorySegment.ofArray(source));
  }

  /// Sets every element.
  public void copyFrom(float[] source) {
    MemoryBuffer bytes = checked("float", source.length, FLOATS);
    if (spec.dataType() == DataType.FLOAT32) {
      bytes.copyFrom(MemorySegment.ofArray(source));
    } else {
      HalfFloats.write(source, spec.dataType(), bytes);
    }
  }

  /// Sets every element.
  public void copyFrom(double[] source) {
    checked("double", source.length, DOUBLES).copyFrom(MemorySegment.ofArray(source));
  }

  /// Reads the raw bytes.
  public void copyTo(byte[] target) {
    checked(target.length, spec.byteSize()).copyTo(MemorySegment.ofArray(target));
  }

  /// Reads every element. Any byte but 0 is true.
  public void copyTo(boolean[] target) {
    MemoryBuffer bytes = checked("boolean", target.length, BOOLEANS);
    byte[] values = new byte[target.length];
    bytes.copyTo(MemorySegment.ofArray(values));
    for (int index = 0; index < values.length; index++) {
      target[index] = values[index] != 0;
    }
  }

  /// Reads every element.
  public void copyTo(short[] target) {
    checked("short", target.length, SHORTS).copyTo(MemorySegment.ofArray(target));
  }

  /// Reads every element.
  public void copyTo(int[] target) {
    checked("int", target.length, INTS).copyTo(MemorySegment.ofArray(target));
  }

  /// Reads every element.
  public void copyTo(long[] target) {
    checked("long", target.length, LONGS).copyTo(MemorySegment.ofArray(target));
  }

  /// Reads every element.
  public void copyTo(float[] target) {
    MemoryBuffer bytes = checked("float", target.length, FLOATS);
    if (spec.dataType() == DataType.FLOAT32) {
      bytes.copyTo(MemorySegment.ofArray(target));
    } else {
      HalfFloats.read(bytes, spec.dataType(), target);
    }
  }

  /// Reads every element.
  public void copyTo(double[] target) {
    checked("double", target.length, DOUBLES).copyTo(MemorySegment.ofArray(target));
  }

  /// Closes this reference, and frees the memory if it was the last.
  ///
  /// @throws IllegalStateException if this tensor is already closed
  @Override
  public void close() {
    buffer().close();
  }

  @Override
  public String toString() {
    return (buffer.isOpen() ? "tensor " : "closed tensor ") + spec;
  }

  private MemoryBuffer checked(String element, int length, List<DataType> allowedTypes) {
    if (!allowedTypes.contains(spec.dataType())) {
      throw new IllegalArgumentException(
          "A %s[] suits %s, not %s. A byte[] takes the raw bytes of any tensor."
              .formatted(element, allowedTypes, spec));
    }
    return checked(length, spec.elementCount());
  }

  private MemoryBuffer checked(int length, long expected) {
    if (length != expected) {
      throw new IllegalArgumentException(
          "The array for %s must have length %d, but has %d.".formatted(spec, expected, length));
    }
    return buffer();
  }

  private static boolean endsInsideAByte(TensorSpec spec) {
    return (spec.elementCount() * spec.dataType().bitSize()) % Byte.SIZE != 0;
  }
}
