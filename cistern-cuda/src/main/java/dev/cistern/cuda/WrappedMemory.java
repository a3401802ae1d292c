package dev.cistern.cuda;

import dev.cistern.internal.Bytes;
import dev.cistern.internal.FirstFit;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/// Gives out parts of device memory that the caller owns.
final class WrappedMemory extends CudaMemory {
  private final FirstFit parts;

  WrappedMemory(CudaDevice device, long address, long byteSize) {
    super(device, "wrapped");
    parts = new FirstFit(address, byteSize, ALIGNMENT_BYTES);
  }

  @Override
  synchronized OptionalLong allocateRaw(long byteSize) {
    return parts.take(byteSize, ALIGNMENT_BYTES);
  }

  @Override
  synchronized void freeRaw(CudaBlock block) {
    parts.give(block.base, block.allocatedBytes);
  }

  @Override
  public boolean isHostAccessible() {
    return false;
  }

  @Override
  public long capacityBytes() {
    return parts.capacityBytes();
  }

  @Override
  public long preferredBlockBytes() {
    return capacityBytes();
  }

  @Override
  long chargedBytes(long byteSize) {
    return Bytes.alignUp(byteSize, ALIGNMENT_BYTES);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof WrappedMemory that && parts.equals(that.parts);
  }

  @Override
  public int hashCode() {
    return parts.hashCode();
  }
}
