package dev.cistern.benchmarks.contenders;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;

/// The driver as a peer, at its best: constant handles, and a context that stays current on the one
/// thread that made this object.
public final class RawCuda implements AutoCloseable {
  private static final int NON_BLOCKING = 1;
  private static final int RELEASE_THRESHOLD = 4;
  private static final int MALLOC_HEAP_SIZE = 2;

  private static final SymbolLookup LIBRARY =
      SymbolLookup.libraryLookup(
          System.getProperty("cistern.cuda.library", "libcuda.so.1"), Arena.global());

  /// Arguments travel in registers, so a function ignores those that it has no parameter for.
  private static final MethodHandle CALL =
      Linker.nativeLinker()
          .downcallHandle(
              FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG));

  private static final MemorySegment ALLOC = LIBRARY.findOrThrow("cuMemAlloc_v2");
  private static final MemorySegment FREE = LIBRARY.findOrThrow("cuMemFree_v2");
  private static final MemorySegment ALLOC_ASYNC = LIBRARY.findOrThrow("cuMemAllocAsync");
  private static final MemorySegment FREE_ASYNC = LIBRARY.findOrThrow("cuMemFreeAsync");
  private static final MemorySegment COPY = LIBRARY.findOrThrow("cuMemcpyAsync");
  private static final MemorySegment SYNCHRONIZE = LIBRARY.findOrThrow("cuStreamSynchronize");

  private final MemorySegment out = Arena.ofAuto().allocate(JAVA_LONG);
  private final long stream;

  public RawCuda() {
    call("cuInit", 0, 0, 0);
    call("cuCtxSetCurrent", get("cuDevicePrimaryCtxRetain", 0), 0, 0);
    stream = get("cuStreamCreate", NON_BLOCKING);
  }

  /// Makes the driver's pool keep all freed memory, as RMM does.
  void keepPooledMemory() {
    long pool = get("cuDeviceGetDefaultMemPool", 0);
    out.set(JAVA_LONG, 0, -1);
    call("cuMemPoolSetAttribute", pool, RELEASE_THRESHOLD, out.address());
  }

  /// Sets how much a kernel's `malloc` may take.
  public void setHeapBytes(long byteSize) {
    call("cuCtxSetLimit", MALLOC_HEAP_SIZE, byteSize, 0);
  }

  long allocate(long byteSize, boolean isAsync) {
    call(isAsync ? ALLOC_ASYNC : ALLOC, out.address(), byteSize, stream, 0);
    return out.get(JAVA_LONG, 0);
  }

  void free(long address, boolean isAsync) {
    call(isAsync ? FREE_ASYNC : FREE, address, stream, 0, 0);
  }

  /// Copies, and waits for that.
  public void copy(long source, long target, long byteSize) {
    call(COPY, target, source, byteSize, stream);
    call(SYNCHRONIZE, stream, 0, 0, 0);
  }

  @Override
  public void close() {
    call(SYNCHRONIZE, stream, 0, 0, 0);
    call("cuStreamDestroy_v2", stream, 0, 0);
  }

  private long get(String function, long argument) {
    call(function, out.address(), argument, 0);
    return out.get(JAVA_LONG, 0);
  }

  private static void call(String function, long first, long second, long third) {
    call(LIBRARY.findOrThrow(function), first, second, third, 0);
  }

  private static void call(MemorySegment function, long first, long second, long third, long last) {
    int result;
    try {
      result = (int) CALL.invokeExact(function, first, second, third, last);
    } catch (Throwable fault) {
      throw new IllegalStateException(fault);
    }
    if (result != 0) {
      throw new IllegalStateException("The driver answered with error " + result + ".");
    }
  }
}
