package dev.cistern.spill;

import org.jspecify.annotations.Nullable;

/// Data could not be moved. Unless the reason is [Reason#DAMAGED], it is still whole where it was.
///
/// If a request is refused because a spill failed, it throws `MemoryExhaustedException`, with this
/// as its cause.
public final class SpillException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /// What went wrong. Later releases may add reasons.
  public enum Reason {
    /// No slower tier had room, and the store has no disk or is at the disk's limit.
    NO_ROOM,
    /// The spill file could not be made, written or read, as when its file system is full.
    IO_FAILED,
    /// The bytes read back are not those that were written.
    DAMAGED
  }

  private final Reason reason;

  SpillException(Reason reason, String message, @Nullable Throwable cause) {
    super(message, cause);
    this.reason = reason;
  }

  /// Returns what went wrong.
  public Reason reason() {
    return reason;
  }
}
