package dev.cistern.cuda;

import dev.cistern.internal.Bytes;
import java.util.OptionalLong;
import java.util.concurrent.atomic.AtomicReference;

/// Device memory from the driver's own pool. Each block is allocated on an idle internal stream,
/// which is then synchronised. So the block is valid on every stream, and no user's stream has to
/// wait.
final class AsyncMemory extends CudaMemory {
  AsyncMemory(CudaDevice device) {
    super(device, "async");
  }

  @Override
  OptionalLong allocateRaw(long byteSize) {
    AtomicReference<OptionalLong> allocated = new AtomicReference<>(OptionalLong.empty());
    try {
      device.streams.runAndWait(
          stream ->
              allocated.set(context.tryAllocate(Call.MEM_ALLOC_ASYNC, byteSize, stream.handle())));
    } catch (CudaException fault) {
      allocated.get().ifPresent(address -> context.attempt(Call.MEM_FREE, address));
      throw fault;
    }
    return allocated.get();
  }

  /// For this memory `cuMemFree` does not synchronise the device.
  @Override
  void freeRaw(CudaBlock block) {
    context.call(Call.MEM_FREE, block.base);
  }

  @Override
  public boolean isHostAccessible() {
    return false;
  }

  @Override
  public long capacityBytes() {
    return device.totalBytes();
  }

  /// Only the block itself is charged. The spare memory in the driver's pool is shared with that
  /// pool's other users.
  @Override
  long chargedBytes(long byteSize) {
    return Bytes.alignUp(byteSize, ALIGNMENT_BYTES);
  }
}
