package dev.cistern.vulkan;

import java.lang.foreign.Arena;
import org.lwjgl.system.MemoryStack;

/// Temporary native memory for the structs of a few calls. LWJGL's own stack would cost each
/// virtual thread 64 KiB until it is collected.
final class Scratch extends MemoryStack {
  /// The largest struct, `VkPhysicalDeviceProperties2`, is under 1 KiB.
  private static final int BYTES = 4096;

  private final Arena arena;

  private Scratch(Arena arena) {
    super(null, arena.allocate(BYTES, 16).address(), BYTES);
    this.arena = arena;
  }

  @SuppressWarnings("MustBeClosedChecker") // Closed with the result.
  static Scratch open() {
    return new Scratch(Arena.ofConfined());
  }

  @Override
  public void close() {
    arena.close();
  }
}
