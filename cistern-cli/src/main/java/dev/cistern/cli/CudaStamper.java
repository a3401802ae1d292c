package dev.cistern.cli;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.cistern.MemoryBuffer;
import dev.cistern.cuda.CudaDevice;
import dev.cistern.cuda.CudaKernel;
import dev.cistern.cuda.CudaStream;
import dev.cistern.pool.MemoryPool;

/// Has a kernel write and check the stamps. A check waits for it, so a buffer may then be closed.
final class CudaStamper implements Stamper {
  private final CudaKernel kernel;
  private final CudaStream stream;
  private final MemoryPool pinned;
  private final MemoryBuffer answer;

  CudaStamper(CudaDevice gpu) {
    kernel = Kernels.load(gpu, "stamp");
    stream = gpu.newStream();
    pinned = MemoryPool.builder(gpu.pinnedMemory()).build();
    answer = pinned.allocate(Long.BYTES);
  }

  @Override
  public void write(MemoryBuffer buffer, long serial) {
    launch(buffer, serial, 0);
  }

  @Override
  public long changed(MemoryBuffer buffer, long serial) {
    answer.unsafeSegment().set(JAVA_LONG, 0, Stamps.INTACT);
    launch(buffer, serial, answer.address());
    stream.synchronize();
    return answer.unsafeSegment().get(JAVA_LONG, 0);
  }

  @Override
  public void close() {
    try (pinned;
        answer) {
      stream.close();
    }
  }

  private void launch(MemoryBuffer buffer, long serial, long answerAddress) {
    if (buffer.byteSize() > 0) {
      // Both ends, and one more if the buffer starts within a page.
      long stamps = buffer.byteSize() / Stamps.STRIDE_BYTES + 3;
      Kernels.launch(
          kernel, stream, stamps, buffer.address(), buffer.byteSize(), serial, answerAddress);
    }
  }
}
