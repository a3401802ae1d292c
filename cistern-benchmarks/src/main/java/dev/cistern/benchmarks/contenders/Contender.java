package dev.cistern.benchmarks.contenders;

import org.openjdk.jmh.infra.Blackhole;

/// An allocator under measurement. Every allocation writes one byte of what it got, if the host can
/// touch that.
///
/// A fork opens one contender, so the calls through this interface are monomorphic and inline.
public interface Contender extends AutoCloseable {
  /// Prepares the calling worker thread, and throws if the allocator is not at its best on it.
  default void attachThread() {}

  /// Allocates, writes, lets the handle or pointer escape into `sink`, and frees.
  void cycle(int byteSize, Blackhole sink);

  /// Returns `count` empty places for live buffers.
  Slots slots(int count);

  /// Closes the allocator. An allocator that detects leaks throws if a buffer is still live.
  @Override
  void close();
}
