package dev.cistern.pool.engine;

import dev.cistern.spi.Block;
import java.lang.foreign.MemorySegment;

/// The host's way to a buffer's bytes. Memory with addresses is simply there. Other memory is
/// mapped first, and unmapped when the host is done. The caller holds a reference throughout.
final class Mapping {
  private Mapping() {}

  /// Returns the address of a buffer's first byte, until [#close].
  static long open(Handle buffer) {
    return buffer.hasAddress() ? buffer.position : map(buffer);
  }

  static MemorySegment openSegment(Handle buffer) {
    return MemorySegment.ofAddress(open(buffer)).reinterpret(buffer.byteSize());
  }

  static void close(Handle buffer) {
    if (!buffer.hasAddress() && buffer.byteSize() > 0) {
      Backend backend = buffer.pool().backend;
      Block block = buffer.poolBlock();
      backend.resource.unmap(block, buffer.position - backend.startOf(block), buffer.byteSize());
    }
  }

  private static long map(Handle buffer) {
    if (buffer.byteSize() == 0) {
      return 0;
    }
    Backend backend = buffer.pool().backend;
    Block block = buffer.poolBlock();
    return backend.resource.map(block, buffer.position - backend.startOf(block), buffer.byteSize());
  }
}
