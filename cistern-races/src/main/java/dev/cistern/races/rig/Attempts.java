package dev.cistern.races.rig;

import dev.cistern.Allocator;
import dev.cistern.MemoryBuffer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/// Calls that the loser of a race is meant to fail, with that failure as a value. Any other
/// exception ends the test as an error.
public final class Attempts {
  private Attempts() {}

  /// Returns `closed`, or `threw` if the buffer was closed already.
  public static String close(MemoryBuffer buffer) {
    try {
      buffer.close();
      return "closed";
    } catch (IllegalStateException _) {
      return "threw";
    }
  }

  /// Returns `clean`, or `reported` if the allocator found live buffers.
  public static String close(Allocator allocator) {
    try {
      allocator.close();
      return "clean";
    } catch (IllegalStateException _) {
      return "reported";
    }
  }

  /// Returns the buffer, or null if the allocator or buffer that `request` uses is closed.
  public static @Nullable MemoryBuffer unlessClosed(Supplier<MemoryBuffer> request) {
    try {
      return request.get();
    } catch (IllegalStateException _) {
      return null;
    }
  }

  /// Returns `granted` or `refused`.
  public static String answer(@Nullable MemoryBuffer buffer) {
    return buffer == null ? "refused" : "granted";
  }
}
