package dev.cistern.internal;

import java.io.Serializable;

/// The numbers behind a `Stats`. They are kept here so that adding one changes no exported member.
public record Figures(
    long liveBytes,
    long liveBuffers,
    long limitBytes,
    long heldBytes,
    long peakHeldBytes,
    long cachedBytes,
    long pendingBytes,
    long pageBytes,
    long backendCalls,
    long refusals,
    long waits,
    long waitedNanos,
    long reclaimedBytes)
    implements Serializable {
  /// For a limit that has no pool, or none yet.
  public static Figures ofLimit(long limitBytes, long usedBytes) {
    return new Figures(0, 0, limitBytes, usedBytes, usedBytes, 0, 0, 1, 0, 0, 0, 0, 0);
  }

  /// Returns these figures with other live, cached and pending bytes.
  public Figures with(long liveBytes, long cachedBytes, long pendingBytes) {
    return new Figures(
        liveBytes,
        liveBuffers,
        limitBytes,
        heldBytes,
        peakHeldBytes,
        cachedBytes,
        pendingBytes,
        pageBytes,
        backendCalls,
        refusals,
        waits,
        waitedNanos,
        reclaimedBytes);
  }
}
