package dev.cistern.pool.diagnostics;

import dev.cistern.internal.Bytes;
import dev.cistern.pool.limit.Quota;
import java.lang.ref.Cleaner;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/// Where and when a buffer was allocated. It does not refer to the buffer, which can so be
/// collected.
public final class Sample {
  /// Matches the classes of the pool's hidden packages.
  private static final Pattern HIDDEN = Pattern.compile("dev\\.cistern\\.pool\\.[a-z]+\\..*");

  final Quota quota;
  final String owner;
  final long byteSize;
  final Instant time = Instant.now();

  /// Its frames are worked out only if they are asked for.
  private final Throwable origin = new Throwable();

  Cleaner.@Nullable Cleanable cleanable;
  volatile boolean isDropped;

  Sample(Quota quota, String owner, long byteSize) {
    this.quota = quota;
    this.owner = owner;
    this.byteSize = byteSize;
  }

  List<StackTraceElement> stack() {
    return Arrays.stream(origin.getStackTrace())
        .dropWhile(frame -> HIDDEN.matcher(frame.getClassName()).matches())
        .toList();
  }

  /// Returns the stack in the form that loggers and causes take.
  Throwable asThrowable() {
    Throwable words = new Throwable(Bytes.format(byteSize) + " allocated at " + time);
    words.setStackTrace(stack().toArray(StackTraceElement[]::new));
    return words;
  }
}
