package dev.cistern.spark;

import dev.cistern.pool.Budget;
import dev.cistern.spi.BudgetParent;
import java.util.NoSuchElementException;
import java.util.concurrent.CancellationException;
import org.apache.spark.TaskContext;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.MemoryManager;
import org.apache.spark.memory.MemoryMode;

/// One task's off-heap memory: a consumer to Spark, and the parent of a budget to Cistern.
///
/// Locks are taken in the order: the task's memory manager, this, the executor's memory manager.
/// Spark keeps the first while it waits or calls [#spill], so nothing that frees memory takes it.
final class OffHeapShare extends MemoryConsumer implements BudgetParent {
  /// Small, because Spark makes other consumers spill for all that is asked.
  static final long CHUNK_BYTES = 1L << 20;

  final Budget budget;
  private final HostPool host;
  private final MemoryManager spark;
  private final long taskId;

  /// The part of `used` that [#tryAcquire] took, past the task's memory manager.
  private long directBytes;

  private volatile boolean closed;
  private volatile boolean enrolled;

  OffHeapShare(HostPool host, TaskContext task) {
    super(task.taskMemoryManager(), MemoryMode.OFF_HEAP);
    this.host = host;
    spark = host.spark;
    taskId = task.taskAttemptId();
    budget = Budget.of("task-" + taskId, Long.MAX_VALUE, this);
  }

  /// Spark learns of a consumer only from a request, and it must know this one before any
  /// [#tryAcquire] if it is to ask for those bytes back.
  void enrol() {
    if (!enrolled) {
      try {
        long gotBytes = acquire(1);
        synchronized (taskMemoryManager) {
          release(gotBytes);
        }
      } catch (InterruptedException interrupt) {
        Thread.currentThread().interrupt();
        CancellationException cancelled =
            new CancellationException("Interrupted while waiting for Spark's off-heap memory.");
        cancelled.initCause(interrupt);
        throw cancelled;
      }
    }
  }

  @Override
  public long acquire(long wantedBytes) throws InterruptedException {
    host.evenOut(this, wantedBytes);
    long gotBytes = askSpark(wantedBytes);
    enrolled = true;
    synchronized (this) {
      if (closed) {
        // Even 0, or Spark would count the task among those that share the memory, for ever.
        taskMemoryManager.releaseExecutionMemory(gotBytes, this);
        return 0;
      }
      add(gotBytes);
    }
    return gotBytes;
  }

  /// The task's memory manager would make consumers spill. The executor's does not, and it waits
  /// only when less is free than is asked for.
  @Override
  public synchronized long tryAcquire(long wantedBytes) {
    synchronized (spark) {
      long freeBytes = spark.maxOffHeapStorageMemory() - spark.offHeapStorageMemoryUsed();
      if (closed || freeBytes <= 0) {
        return 0;
      }
      long gotBytes =
          spark.acquireExecutionMemory(
              Math.min(wantedBytes, freeBytes), taskId, MemoryMode.OFF_HEAP);
      directBytes += gotBytes;
      add(gotBytes);
      return gotBytes;
    }
  }

  /// Spark forgets a task whose last byte goes, and a request of that task's which is waiting then
  /// fails. None is waiting while the task's memory manager is locked, so the last byte goes then.
  @Override
  public void release(long byteSize) {
    synchronized (this) {
      if (closed || byteSize == 0) {
        return;
      }
      if (byteSize < getUsed() || Thread.holdsLock(taskMemoryManager)) {
        giveToSpark(byteSize);
      } else {
        giveToSpark(byteSize - 1);
        Thread.startVirtualThread(this::releaseLastByte);
      }
    }
    host.shrinkToCharges();
  }

  /// This spills for its own requests too. Spark then grants the same bytes again only if the task
  /// is within its share, which is how an early task comes to leave room for later ones.
  @Override
  public long spill(long wantedBytes, MemoryConsumer trigger) {
    return budget.giveBack(wantedBytes);
  }

  @Override
  public long chunkBytes() {
    return CHUNK_BYTES;
  }

  /// Ends the whole charge, since Spark is about to.
  synchronized void close() {
    giveToSpark(getUsed());
    closed = true;
  }

  @Override
  public String toString() {
    return "Spark's off-heap memory for task " + taskId;
  }

  /// One of Spark's own operators, on another thread of the task, may free the task's last byte
  /// while this waits, and so does [#close()].
  private long askSpark(long wantedBytes) {
    try {
      return taskMemoryManager.acquireExecutionMemory(wantedBytes, this);
    } catch (NoSuchElementException _) {
      return closed ? 0 : taskMemoryManager.acquireExecutionMemory(wantedBytes, this);
    }
  }

  private void releaseLastByte() {
    synchronized (taskMemoryManager) {
      release(1);
    }
  }

  private void giveToSpark(long byteSize) {
    long direct = Math.min(byteSize, directBytes);
    directBytes -= direct;
    add(-byteSize);
    spark.releaseExecutionMemory(direct, taskId, MemoryMode.OFF_HEAP);
    taskMemoryManager.releaseExecutionMemory(byteSize - direct, this);
  }

  private void add(long bytes) {
    used.addAndGet(bytes);
    host.chargedBytes.addAndGet(bytes);
  }
}
