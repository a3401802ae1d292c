package dev.cistern.benchmarks.contenders;

import org.lwjgl.system.MemoryUtil;
import org.lwjgl.system.rpmalloc.RPmalloc;

/// rpmalloc through LWJGL's bare calls, which check nothing and create no `ByteBuffer`.
final class Rpmalloc extends PointerContender {
  Rpmalloc() {
    if (RPmalloc.nrpmalloc_initialize(MemoryUtil.NULL) != 0) {
      throw new IllegalStateException("rpmalloc did not start.");
    }
  }

  /// The carriers of virtual threads never call this: rpmalloc sets them up on their first request.
  @Override
  public void attachThread() {
    RPmalloc.rpmalloc_thread_initialize();
  }

  @Override
  long allocate(int byteSize) {
    long address = RPmalloc.nrpmalloc(byteSize);
    if (address == MemoryUtil.NULL) {
      throw new IllegalStateException("rpmalloc has no room for " + byteSize + " bytes.");
    }
    OneByte.writeAt(address);
    return address;
  }

  @Override
  void free(long address) {
    RPmalloc.nrpfree(address);
  }

  /// rpmalloc belongs to the process, and threads that outlive this object still have its heaps.
  @Override
  public void close() {}
}
