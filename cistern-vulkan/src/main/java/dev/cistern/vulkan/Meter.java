package dev.cistern.vulkan;

/// The most that some pools have held together, which their own peaks do not tell. Thread-safe.
final class Meter {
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
