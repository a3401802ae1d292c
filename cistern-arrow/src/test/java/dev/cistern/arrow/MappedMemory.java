package dev.cistern.arrow;

import dev.cistern.host.Host;
import dev.cistern.spi.Block;
import dev.cistern.spi.MemoryResource;
import org.jspecify.annotations.Nullable;

/** Memory that the host can touch only while it is mapped, as Vulkan's host-visible memory is. */
final class MappedMemory implements MemoryResource {
  @Override
  public @Nullable Block allocate(long byteSize, long byteAlignment) {
    return Host.memory().allocate(byteSize, byteAlignment);
  }

  @Override
  public void free(Block block) {
    Host.memory().free(block);
  }

  @Override
  public boolean isHostAccessible() {
    return true;
  }

  @Override
  public boolean isDeviceAccessible() {
    return true;
  }

  @Override
  public boolean hasAddresses() {
    return false;
  }

  @Override
  public long map(Block block, long offset, long byteSize) {
    return block.address() + offset;
  }
}
