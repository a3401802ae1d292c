package dev.cistern.cuda;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/// A loaded kernel whose parameters are all 64 bits wide: pointers, or integers. Thread-safe.
///
/// This is enough to check what was put in memory, or to allocate inside a kernel. For more, use a
/// CUDA binding such as JCuda.
public final class CudaKernel {
  private final CudaDevice device;
  private final long function;
  private final String name;

  CudaKernel(CudaDevice device, long module, String name) {
    this.device = device;
    this.name = name;
    try (Arena arena = Arena.ofConfined()) {
      function =
          device.context.get(Call.MODULE_GET_FUNCTION, module, arena.allocateFrom(name).address());
    }
  }

  /// Puts the kernel on a stream, in a grid of one dimension.
  ///
  /// @throws IllegalArgumentException if a count is below 1, or the stream is of another device
  public void launch(CudaStream stream, int blocks, int threadsPerBlock, long... arguments) {
    if (blocks < 1 || threadsPerBlock < 1) {
      throw new IllegalArgumentException(
          "Cannot launch %d blocks of %d threads.".formatted(blocks, threadsPerBlock));
    }
    if (!stream.device().equals(device)) {
      throw new IllegalArgumentException("Cannot launch the " + this + " on the " + stream + ".");
    }
    try (Arena arena = Arena.ofConfined()) {
      // The arguments go in one buffer with an explicit size, so that the driver cannot read past
      // the end if the caller gives too few.
      MemorySegment extra =
          arena.allocateFrom(
              JAVA_LONG,
              Abi.CU_LAUNCH_PARAM_BUFFER_POINTER,
              arena.allocateFrom(JAVA_LONG, arguments).address(),
              Abi.CU_LAUNCH_PARAM_BUFFER_SIZE,
              arena.allocateFrom(JAVA_LONG, (long) arguments.length * Long.BYTES).address(),
              Abi.CU_LAUNCH_PARAM_END);
      long[] launch = {
        function, blocks, 1, 1, threadsPerBlock, 1, 1, 0, stream.handle(), 0, extra.address()
      };
      stream.submit(Call.LAUNCH_KERNEL, launch);
    }
  }

  @Override
  public String toString() {
    return "kernel " + name + " of " + device;
  }
}
