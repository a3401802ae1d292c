package dev.cistern.pool.engine;

import dev.cistern.spi.Block;
import dev.cistern.spi.DeviceQueue;
import java.util.List;

/// The home of a handle that stands for someone else's buffer. When its last reference closes, the
/// lender is told, and no memory is freed.
final class Loan extends Home {
  private final Handle lent;
  private final LoanLease.Lender lender;
  final boolean isReadOnly;

  Loan(Handle lent, LoanLease.Lender lender, boolean isReadOnly) {
    this.lent = lent;
    this.lender = lender;
    this.isReadOnly = isReadOnly;
  }

  @Override
  boolean isOwnBlock() {
    return lent.isDedicated();
  }

  @Override
  Pool pool() {
    return lent.pool();
  }

  @Override
  Block blockOf(Handle handle) {
    return lent.home.blockOf(lent);
  }

  @Override
  long reservedBytesOf(Handle handle) {
    return lent.home.reservedBytesOf(lent);
  }

  @Override
  void takeBack(Handle handle) {
    List<DeviceQueue> queues = handle.queues == null ? List.of() : handle.queues.all();
    lender.takeBack(!isReadOnly, queues);
  }

  @Override
  void free(Handle handle) {
    takeBack(handle);
  }

  @Override
  void freeInOrder(Handle handle, Queues queues) {
    takeBack(handle);
  }
}
