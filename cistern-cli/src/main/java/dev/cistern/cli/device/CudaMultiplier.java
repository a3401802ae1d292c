package dev.cistern.cli.device;

import dev.cistern.cuda.CudaDevice;
import dev.cistern.cuda.CudaKernel;
import dev.cistern.cuda.CudaStream;
import dev.cistern.spill.Access;
import dev.cistern.spill.Leases;

/// Multiplies tiles in a CUDA kernel. The host never waits, because the tiles are leased on the
/// kernel's stream.
final class CudaMultiplier implements Multiplier {
  private final CudaKernel kernel;
  private final CudaStream stream;

  CudaMultiplier(CudaDevice gpu) {
    kernel = Kernels.load(gpu, "add_product");
    stream = gpu.newStream();
  }

  @Override
  public Access onQueue(Access access) {
    return access.on(stream);
  }

  @Override
  public void addProduct(Leases tiles, int depth, int columns) {
    long sums = tiles.get(2).buffer().byteSize() / Float.BYTES;
    Kernels.launch(
        kernel,
        stream,
        sums,
        tiles.get(0).buffer().address(),
        tiles.get(1).buffer().address(),
        tiles.get(2).buffer().address(),
        sums / columns,
        depth,
        columns);
  }

  @Override
  public void close() {
    stream.close();
  }
}
