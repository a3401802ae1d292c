package dev.cistern.plan;

import dev.cistern.MemoryBuffer;

/// The memory of a [Plan]: one allocation, on the host or a device, in which every buffer has its
/// place. Thread-safe.
///
/// Buffers share bytes, so each holds its data only during its lifetime. Nothing checks that they
/// are used in the planned order.
public final class PlannedMemory implements AutoCloseable {
  private final Plan plan;
  private final MemoryBuffer memory;

  PlannedMemory(Plan plan, MemoryBuffer memory) {
    this.plan = plan;
    this.memory = memory;
  }

  /// Returns a new reference to a buffer or a view, which the caller closes. It asks the allocator
  /// for nothing, so it cannot run out of memory.
  ///
  /// @throws IllegalArgumentException if none has that id
  /// @throws IllegalStateException if this is closed
  public MemoryBuffer buffer(String id) {
    return memory.slice(plan.offset(id), plan.lifetimes().location(id).byteSize());
  }

  /// Ends this reference. The allocation goes back once every buffer taken from it is closed too.
  ///
  /// @throws IllegalStateException if this is already closed
  @Override
  public void close() {
    memory.close();
  }
}
