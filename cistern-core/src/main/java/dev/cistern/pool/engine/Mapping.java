package dev.cistern.pool.engine;

import dev.cistern.spi.Block;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.util.function.Consumer;

/// The host's way to a buffer's bytes. Memory with addresses is simply there. Other memory is
/// mapped first, and unmapped when the host is done. The caller holds a reference throughout.
final class Mapping {
  private Mapping() {}

  /// Returns the address of a buffer's first byte, until [#close].
  static long open(Handle buffer) {
    return buffer.hasAddress() ? buffer.position : map(buffer);
  }

  /// Returns a segment that is checked by `arena`. Unless the memory endures anyway, the segment
  /// keeps the resource reachable, even if its lease is dropped.
  @SuppressWarnings("ReachabilityFenceUsage") // The lambda is there only to hold the buffer.
  static MemorySegment checked(Handle buffer, long address, Arena arena) {
    Consumer<MemorySegment> anchor =
        buffer.pool().backend.isEnduring ? null : _ -> Reference.reachabilityFence(buffer);
    return MemorySegment.ofAddress(address).reinterpret(buffer.byteSize(), arena, anchor);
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
