package dev.cistern.vulkan;

/// Tracks the peak of the bytes that several pools hold together. The sum of the pools' own peaks
/// would be too high, since they need not occur at the same time. Thread-safe.
final class PeakTracker {
  private long heldBytes;
  private long peakBytes;

  synchronized void add(long bytes) {
    heldBytes += bytes;
    peakBytes = Math.max(peakBytes, heldBytes);
  }

  synchronized long peakBytes() {
    return peakBytes;
  }
}
