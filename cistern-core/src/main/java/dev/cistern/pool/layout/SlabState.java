package dev.cistern.pool.layout;

import dev.cistern.pool.backing.Upstream;
import java.lang.foreign.MemorySegment;

/// The native memory that a shared slab pool keeps its state in.
public final class SlabState {
  /// A GPU's cache line.
  public static final long ALIGNMENT_BYTES = 128;

  public final MemorySegment segment;

  private final Upstream upstream;
  private final Upstream.Grant grant;
  private volatile boolean held = true;

  public SlabState(Upstream upstream, Upstream.Grant grant) {
    this.upstream = upstream;
    this.grant = grant;
    segment = MemorySegment.ofAddress(grant.block().address()).reinterpret(grant.byteSize());
  }

  boolean isHeld() {
    return held;
  }

  void free() {
    held = false;
    upstream.free(grant);
  }
}
