package dev.cistern.spark;

import dev.cistern.Allocator;
import dev.cistern.pool.MemoryPool;
import dev.cistern.pool.Strategy;
import org.apache.spark.TaskContext;

/// One task's part of the executor's host pool.
///
/// A plain child of that pool could not be charged to Spark, whose accounts are by task while the
/// pool's pages are shared. So the child's buffers pass one by one through a pool of the task's
/// own, which keeps nothing and is under the task's budget.
final class TaskHostMemory {
  final OffHeapShare share;
  final Allocator allocator;
  private final HostPool host;
  private final TaskBlocks blocks;
  private final MemoryPool taskPool;

  TaskHostMemory(HostPool host, TaskContext task, long limitBytes) {
    this.host = host;
    share = new OffHeapShare(host, task);
    blocks = new TaskBlocks(host);
    taskPool =
        MemoryPool.builder(blocks)
            .name(share.budget.name())
            .strategy(Strategy.passThrough())
            .budget(share.budget)
            .build();
    taskPool.addReclaimer(wantedBytes -> host.reclaimFor(share, wantedBytes));
    allocator = taskPool.child(share.budget.name(), limitBytes);
    host.shares.add(share);
    host.blocksByTask.put(share.budget.name(), blocks.taken);
  }

  void close(LeakReport leaks) {
    host.shares.remove(share);
    host.blocksByTask.remove(share.budget.name());
    blocks.isOrphaned = true;
    try {
      leaks.close(allocator);
      LeakReport.closeIfOpen(taskPool::close);
      if (blocks.taken.byteSize() > 0) {
        host.reaper.add(blocks);
      }
    } finally {
      share.close();
      host.resetPaddingAndShrink();
    }
  }
}
