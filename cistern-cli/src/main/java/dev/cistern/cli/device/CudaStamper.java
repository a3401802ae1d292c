package dev.cistern.cli.device;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.cistern.MemoryBuffer;
import dev.cistern.cuda.CudaDevice;
import dev.cistern.cuda.CudaKernel;
import dev.cistern.cuda.CudaStream;
import dev.cistern.pool.MemoryPool;

/// Writes and checks stamps in a CUDA kernel. A check waits for the kernel, so the buffer may be
/// closed right after it.
final class CudaStamper implements Stamper {
  private final CudaKernel kernel;
  private final CudaStream stream;
  private final MemoryPool pinned;
  private final MemoryBuffer result;

  CudaStamper(CudaDevice gpu) {
    kernel = Kernels.load(gpu, "stamp");
    stream = gpu.newStream();
    pinned = MemoryPool.builder(gpu.pinnedMemory()).build();
    result = pinned.allocate(Long.BYTES);
  }

  @Override
  public void write(MemoryBuffer buffer, long serial) {
    launch(buffer, serial, 0);
  }

  @Override
  public long findCorruption(MemoryBuffer buffer, long serial) {
    result.unsafeSegment().set(JAVA_LONG, 0, Stamps.INTACT);
    launch(buffer, serial, result.address());
    stream.synchronize();
    return result.unsafeSegment().get(JAVA_LONG, 0);
  }

  @Override
  public void close() {
    try (pinned;
        result) {
      stream.close();
    }
  }

  private void launch(MemoryBuffer buffer, long serial, long resultAddress) {
    if (buffer.byteSize() > 0) {
      // One stamp for each page, one at each end, and one more if the buffer starts inside a page.
      long stamps = buffer.byteSize() / Stamps.STRIDE_BYTES + 3;
      Kernels.launch(
          kernel, stream, stamps, buffer.address(), buffer.byteSize(), serial, resultAddress);
    }
  }
}
