package dev.cistern.spi;

/// Accounting outside Cistern, such as Spark's, that must grant every byte of a tree of budgets.
///
/// It is asked in chunks, by several threads at once, and with no lock of Cistern's held. When it
/// wants memory back, it calls the budget's `giveBack`. It may do that under its own locks, and
/// from within [#acquire]. Refusals name it by its `toString()`.
public interface BudgetParent {
  /// Grants between 0 and `wantedBytes`, and returns how many. It may wait, and may make others
  /// give memory up. What it throws reaches the caller of the request, and grants nothing.
  long acquire(long wantedBytes) throws InterruptedException;

  /// Like [#acquire], but neither waits nor makes anyone give memory up. This is all that
  /// `tryAllocate` and a spill store's own moves ask. By default it grants nothing.
  default long tryAcquire(long wantedBytes) {
    return 0;
  }

  /// Takes back bytes that were granted, on any thread. If it throws, they stay granted.
  void release(long byteSize);

  /// Returns the unit that requests to this parent are rounded up to: by default 8 MiB. It is read
  /// once.
  default long chunkBytes() {
    return 8L << 20;
  }
}
