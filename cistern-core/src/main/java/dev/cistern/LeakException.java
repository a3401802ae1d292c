package dev.cistern;

import java.util.Map;

/// An allocator was closed while some of its buffers were live. It is closed all the same. Those
/// buffers stay valid, and their memory goes back as they close.
///
/// The message names the owners, and has the stacks of sampled buffers.
public final class LeakException extends IllegalStateException {
  private static final long serialVersionUID = 1;

  private final long liveBuffers;
  private final long liveBytes;

  @SuppressWarnings("serial") // It is a wrapped LinkedHashMap.
  private final Map<String, Long> liveBytesByOwner;

  @SuppressWarnings("UnusedMethod") // Results.make calls it.
  private LeakException(
      String message, long liveBuffers, long liveBytes, Map<String, Long> liveBytesByOwner) {
    super(message);
    this.liveBuffers = liveBuffers;
    this.liveBytes = liveBytes;
    this.liveBytesByOwner = liveBytesByOwner;
  }

  /// Returns the number of buffers that were live.
  public long liveBuffers() {
    return liveBuffers;
  }

  /// Returns the sum of their sizes.
  public long liveBytes() {
    return liveBytes;
  }

  /// Returns who held them, the largest 100 in order: owners, child allocators, and the closed
  /// allocator's own name for the rest.
  public Map<String, Long> liveBytesByOwner() {
    return liveBytesByOwner;
  }
}
