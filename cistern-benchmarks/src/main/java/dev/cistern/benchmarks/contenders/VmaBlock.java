package dev.cistern.benchmarks.contenders;

import static org.lwjgl.system.MemoryUtil.memGetLong;
import static org.lwjgl.system.MemoryUtil.nmemAllocChecked;
import static org.lwjgl.system.MemoryUtil.nmemFree;

import org.lwjgl.util.vma.Vma;
import org.lwjgl.util.vma.VmaVirtualAllocationCreateInfo;
import org.lwjgl.util.vma.VmaVirtualBlockCreateInfo;

/// VMA's virtual block through LWJGL's bare calls on structs that are made once.
final class VmaBlock extends PlacementContender {
  static final int MIN_TIME = Vma.VMA_VIRTUAL_ALLOCATION_CREATE_STRATEGY_MIN_TIME_BIT;
  static final int DEFAULT_SEARCH = 0;

  private static final int VK_SUCCESS = 0;

  private final long handleAddress = nmemAllocChecked(2 * Long.BYTES);
  private final long offsetAddress = handleAddress + Long.BYTES;
  private final long requestAddress =
      VmaVirtualAllocationCreateInfo.calloc().alignment(ALIGNMENT_BYTES).address();
  private final long block;

  VmaBlock(int search) {
    VmaVirtualAllocationCreateInfo.nflags(requestAddress, search);
    try (VmaVirtualBlockCreateInfo info = VmaVirtualBlockCreateInfo.calloc()) {
      if (Vma.nvmaCreateVirtualBlock(info.size(SPAN_BYTES).address(), handleAddress)
          != VK_SUCCESS) {
        throw new IllegalStateException("VMA did not create its block.");
      }
    }
    block = memGetLong(handleAddress);
  }

  /// The size is rounded as Cistern rounds it, which spares VMA a sliver of padding at each range.
  @Override
  long allocate(int byteSize) {
    VmaVirtualAllocationCreateInfo.nsize(
        requestAddress, (byteSize + ALIGNMENT_BYTES - 1) & -ALIGNMENT_BYTES);
    if (Vma.nvmaVirtualAllocate(block, requestAddress, handleAddress, offsetAddress)
        != VK_SUCCESS) {
      throw noRoom(byteSize);
    }
    lastOffset = memGetLong(offsetAddress);
    return memGetLong(handleAddress);
  }

  @Override
  void free(long allocation) {
    Vma.nvmaVirtualFree(block, allocation);
  }

  @Override
  public void close() {
    if (!Vma.vmaIsVirtualBlockEmpty(block)) {
      throw new IllegalStateException("Ranges are still taken.");
    }
    Vma.nvmaDestroyVirtualBlock(block);
    nmemFree(requestAddress);
    nmemFree(handleAddress);
  }
}
