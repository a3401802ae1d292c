package dev.cistern.spark;

import java.lang.ref.Cleaner;
import java.lang.ref.PhantomReference;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/// Frees the host buffers that ended tasks left open, once nothing can reach them.
///
/// To free them at once would be simpler, but a thread that a killed task started may still be
/// writing, and would then write into another task's data.
final class LeakedBlockReaper {
  /// Time for Spark and the budget's timer to let go of the task, and for the others of a killed
  /// stage to end too.
  private static final long GRACE_MILLIS = 500;

  private final Map<TaskBlocks.Taken, PhantomReference<TaskBlocks>> owners =
      new ConcurrentHashMap<>();
  private volatile long lastArrivalNanos;

  /// Set while any block waits. A cleaner's thread ends once nothing refers to the cleaner.
  private @Nullable Cleaner cleaner;

  /// A program that lives off the heap may go long without a collection, so this asks for one.
  void add(TaskBlocks owner) {
    TaskBlocks.Taken taken = owner.taken;
    long arrivalNanos = System.nanoTime();
    lastArrivalNanos = arrivalNanos;
    owners.put(taken, new PhantomReference<>(owner, null));
    cleaner().register(owner, () -> free(taken));
    CompletableFuture.delayedExecutor(GRACE_MILLIS, TimeUnit.MILLISECONDS)
        .execute(
            () -> {
              if (lastArrivalNanos == arrivalNanos) {
                collect(Map.copyOf(owners));
              }
            });
  }

  /// Frees what it can for a request that would be refused, and returns the bytes that were waiting
  /// and are now free. A retry may come before its failed task is let go of, and waits for that.
  long reclaim() {
    Map<TaskBlocks.Taken, PhantomReference<TaskBlocks>> waiting = Map.copyOf(owners);
    long bytesBefore = bytesOf(waiting);
    long graceEndNanos = lastArrivalNanos + TimeUnit.MILLISECONDS.toNanos(GRACE_MILLIS);
    boolean isEarly = graceEndNanos - System.nanoTime() > 0;
    collect(waiting);
    if (isEarly && bytesBefore > 0 && bytesOf(waiting) == bytesBefore) {
      try {
        TimeUnit.NANOSECONDS.sleep(graceEndNanos - System.nanoTime());
        collect(waiting);
      } catch (InterruptedException _) {
        Thread.currentThread().interrupt();
      }
    }
    return bytesBefore - bytesOf(waiting);
  }

  /// Returns the size of the leaked blocks that have not been freed yet.
  long byteSize() {
    return bytesOf(owners);
  }

  /// Runs the garbage collector, if that might free some.
  private void collect(Map<TaskBlocks.Taken, PhantomReference<TaskBlocks>> waiting) {
    if (bytesOf(waiting) > 0) {
      System.gc();
      waiting.forEach(
          (taken, owner) -> {
            if (owner.refersTo(null)) {
              free(taken);
            }
          });
    }
  }

  private void free(TaskBlocks.Taken taken) {
    taken.freeAll();
    synchronized (this) {
      owners.remove(taken);
      cleaner = owners.isEmpty() ? null : cleaner;
    }
  }

  private synchronized Cleaner cleaner() {
    if (cleaner == null) {
      cleaner = Cleaner.create();
    }
    return cleaner;
  }

  private static long bytesOf(Map<TaskBlocks.Taken, ?> strays) {
    return strays.keySet().stream().mapToLong(TaskBlocks.Taken::byteSize).sum();
  }
}
