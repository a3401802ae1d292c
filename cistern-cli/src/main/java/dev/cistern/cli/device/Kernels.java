package dev.cistern.cli.device;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.cistern.cuda.CudaDevice;
import dev.cistern.cuda.CudaKernel;
import dev.cistern.cuda.CudaStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Objects;

/// Loads and launches the kernels of `src/main/cuda/kernels.cu`.
final class Kernels {
  private static final int THREADS_PER_BLOCK = 256;

  private Kernels() {}

  static CudaKernel load(CudaDevice gpu, String name) {
    try (InputStream ptx = Kernels.class.getResourceAsStream("/dev/cistern/cli/kernels.ptx")) {
      return gpu.kernel(new String(Objects.requireNonNull(ptx).readAllBytes(), UTF_8), name);
    } catch (IOException fault) {
      throw new UncheckedIOException(fault);
    }
  }

  /// Launches a kernel on `threads` threads, rounded up to whole blocks.
  static void launch(CudaKernel kernel, CudaStream stream, long threads, long... arguments) {
    int blocks = Math.toIntExact(Math.ceilDiv(threads, THREADS_PER_BLOCK));
    kernel.launch(stream, blocks, THREADS_PER_BLOCK, arguments);
  }
}
