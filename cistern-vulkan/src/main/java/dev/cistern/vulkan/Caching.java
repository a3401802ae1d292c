package dev.cistern.vulkan;

/// How the host should cache memory that it can touch. It is a preference: leases give the same
/// bytes on every kind. Later releases may add values.
public enum Caching {
  /// Whatever suits the [Visibility].
  DEFAULT,
  /// Cached, which makes the host's reads fast.
  CACHED,
  /// Uncached, which suits data that the host only writes, in order.
  UNCACHED,
  /// Cached, and with no need to flush.
  CACHED_COHERENT,
  /// Uncached, and with no need to flush.
  UNCACHED_COHERENT
}
