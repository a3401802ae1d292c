package dev.cistern.cuda;

import java.util.OptionalLong;

/// Page-locked host memory, which every GPU can touch at the host's addresses.
final class PinnedMemory extends CudaMemory {
  private static final int FLAGS = Abi.CU_MEMHOSTALLOC_PORTABLE | Abi.CU_MEMHOSTALLOC_DEVICEMAP;

  PinnedMemory(CudaDevice device) {
    super(device, "pinned");
  }

  @Override
  OptionalLong allocateRaw(long byteSize) {
    return context.tryAllocate(Call.MEM_HOST_ALLOC, byteSize, FLAGS);
  }

  @Override
  void freeRaw(CudaBlock block) {
    context.call(Call.MEM_FREE_HOST, block.base);
  }

  @Override
  boolean isDeviceResident() {
    return false;
  }

  @Override
  boolean isHostResident() {
    return true;
  }

  @Override
  public boolean isHostAccessible() {
    return true;
  }
}
