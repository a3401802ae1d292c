package dev.cistern.pool.limit;

/// So many bytes in so many buffers.
public record ByteCount(long bytes, long buffers) {
  public static final ByteCount NOTHING = new ByteCount(0, 0);

  public ByteCount plus(ByteCount other) {
    return new ByteCount(bytes + other.bytes, buffers + other.buffers);
  }

  ByteCount negated() {
    return new ByteCount(-bytes, -buffers);
  }

  /// Stops at zero, because counts taken while the pool is busy are of different moments.
  public ByteCount minus(ByteCount other) {
    return new ByteCount(Math.max(0, bytes - other.bytes), Math.max(0, buffers - other.buffers));
  }
}
