package dev.cistern.races.rig;

import dev.cistern.spi.Block;
import dev.cistern.spi.MemoryResource;
import java.util.ArrayList;
import java.util.List;

/// Addresses with no memory behind them, so that a pool costs no system call and needs no closing.
/// An address is never given out twice, so one that was freed stays recognisable.
final class FakeMemory implements MemoryResource {
  private record Range(long address, long byteSize) implements Block {}

  private final List<Block> held = new ArrayList<>();
  private long nextAddress = 1;
  private boolean sawSecondFree;

  @Override
  public synchronized Block allocate(long byteSize, long byteAlignment) {
    Block block = new Range(Math.ceilDiv(nextAddress, byteAlignment) * byteAlignment, byteSize);
    nextAddress = block.address() + byteSize;
    held.add(block);
    return block;
  }

  @Override
  public synchronized void free(Block block) {
    sawSecondFree |= !held.remove(block);
  }

  @Override
  public boolean isHostAccessible() {
    return false;
  }

  @Override
  public boolean isDeviceAccessible() {
    return false;
  }

  synchronized boolean holds(long address) {
    return held.stream()
        .anyMatch(
            block -> block.address() <= address && address < block.address() + block.byteSize());
  }

  synchronized boolean holdsNothing() {
    return held.isEmpty();
  }

  synchronized boolean sawSecondFree() {
    return sawSecondFree;
  }
}
