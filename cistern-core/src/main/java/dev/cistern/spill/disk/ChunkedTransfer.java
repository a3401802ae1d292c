package dev.cistern.spill.disk;

import java.io.IOException;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/// The chunks of one transfer, which an I/O thread works through while the caller waits.
///
/// The caller never returns while that thread still uses the memory. An interrupt stops the
/// transfer after the chunk that is under way.
public final class ChunkedTransfer implements Runnable {
  public interface ChunkWork {
    void run(DiskRecord.Chunk chunk) throws IOException;
  }

  private static final int QUEUED = 0;
  private static final int RUNNING = 1;
  private static final int OVER = 2;

  private final Thread caller = Thread.currentThread();
  private final List<DiskRecord.Chunk> chunks;
  private final ChunkWork work;
  private final AtomicInteger state = new AtomicInteger(QUEUED);
  private volatile boolean cancelled;
  private volatile int doneChunks;
  private volatile boolean callerSleeps;
  private @Nullable Throwable fault;

  public ChunkedTransfer(List<DiskRecord.Chunk> chunks, ChunkWork work) {
    this.chunks = chunks;
    this.work = work;
  }

  @Override
  public void run() {
    if (!state.compareAndSet(QUEUED, RUNNING)) {
      return;
    }
    try {
      for (int index = 0; index < chunks.size() && !cancelled; index++) {
        work.run(chunks.get(index));
        doneChunks = index + 1;
        wakeCaller();
      }
    } catch (IOException | RuntimeException | Error thrown) {
      fault = thrown;
    } finally {
      state.set(OVER);
      wakeCaller();
    }
  }

  /// Runs the transfer on one of `threads`, while this thread gives each chunk to `alongside`.
  ///
  /// @param follows whether `alongside` must wait until the I/O thread is done with each chunk
  public void runOn(IoThreads threads, boolean follows, ChunkWork alongside)
      throws IOException, InterruptedException {
    if (Thread.interrupted()) {
      throw new InterruptedException();
    }
    if (IoThreads.isIoThread()) {
      for (DiskRecord.Chunk chunk : chunks) {
        work.run(chunk);
        alongside.run(chunk);
      }
      return;
    }
    boolean isComplete = false;
    try {
      threads.executeUrgently(this);
      for (int index = 0; index < chunks.size() && awaitChunks(follows ? index + 1 : 0); index++) {
        alongside.run(chunks.get(index));
      }
      isComplete = true;
    } finally {
      if (!isComplete) {
        cancel();
      }
      awaitChunks(Integer.MAX_VALUE);
    }
    if (cancelled) {
      throw new InterruptedException();
    }
    switch (fault) {
      case IOException failed -> throw failed;
      case RuntimeException failed -> throw failed;
      case Error failed -> throw failed;
      case null, default -> {}
    }
  }

  private void cancel() {
    cancelled = true;
    state.compareAndSet(QUEUED, OVER);
  }

  /// Waits until `count` chunks are done or the transfer is over. Returns whether to go on.
  private boolean awaitChunks(int count) {
    BooleanSupplier isDue = () -> doneChunks >= count || state.get() == OVER;
    if (!SpinWait.until(isDue)) {
      callerSleeps = true;
      while (!isDue.getAsBoolean()) {
        if (Thread.interrupted()) {
          cancel();
        } else {
          LockSupport.park(this);
        }
      }
      callerSleeps = false;
    }
    if (state.get() != OVER && Thread.interrupted()) {
      cancel();
    }
    return doneChunks >= count && !cancelled;
  }

  private void wakeCaller() {
    if (callerSleeps) {
      LockSupport.unpark(caller);
    }
  }
}
