package dev.cistern.pool.engine;

import dev.cistern.internal.Bytes;
import java.lang.ref.Cleaner;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/// Where and when a buffer was allocated. It does not refer to the buffer, which can so be
/// collected.
final class Sample {
  private static final String ENGINE = Sample.class.getPackageName() + ".";

  final Account account;
  final String owner;
  final long byteSize;
  final Instant time = Instant.now();

  /// Its frames are worked out only if they are asked for.
  private final Throwable origin = new Throwable();

  Cleaner.@Nullable Cleanable alarm;
  volatile boolean isDropped;

  Sample(Account account, String owner, long byteSize) {
    this.account = account;
    this.owner = owner;
    this.byteSize = byteSize;
  }

  List<StackTraceElement> stack() {
    return Arrays.stream(origin.getStackTrace())
        .dropWhile(frame -> frame.getClassName().startsWith(ENGINE))
        .toList();
  }

  /// Returns the stack in the form that loggers and causes take.
  Throwable asThrowable() {
    Throwable words = new Throwable(Bytes.format(byteSize) + " allocated at " + time);
    words.setStackTrace(stack().toArray(StackTraceElement[]::new));
    return words;
  }
}
