package dev.cistern.pool.engine;

import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import dev.cistern.spi.DeviceQueue;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/// A lease on a buffer that its lender keeps in place until told otherwise.
///
/// The lender's own handle is never given out. [#buffer()] makes a stand-in, whose slices and
/// retains prolong the loan, so that nothing can reach the memory once the lender has it back.
public final class LoanLease implements Lease {
  /// Who keeps the buffer in place.
  public interface Lender {
    /// Called once for each lease, on any thread. Work on `queues` may still be using the buffer.
    void takeBack(boolean wasWritable, List<DeviceQueue> queues);
  }

  private final Handle lent;
  private final Lender lender;
  private final boolean isWritable;
  private final @Nullable DeviceQueue queue;

  @SuppressWarnings("MustBeClosedChecker") // Closed with this lease.
  private final Arena arena = Arena.ofConfined();

  /// Made for any kind of memory, since it also holds the checks of thread and lifetime.
  private MemorySegment segment;

  /// Memory without addresses is mapped only if the host asks for it.
  private boolean isMapped;

  private @Nullable Handle standIn;

  public LoanLease(
      MemoryBuffer lent, Lender lender, boolean isWritable, @Nullable DeviceQueue queue) {
    this.lent = (Handle) lent;
    this.lender = lender;
    this.isWritable = isWritable;
    this.queue = queue;
    segment = Mapping.checked(this.lent, this.lent.position, arena);
  }

  public boolean isOpen() {
    return segment.scope().isAlive();
  }

  @Override
  public MemorySegment segment() {
    SegmentLease.requireUsable(segment);
    lent.pool().backend.requireHostAccess();
    if (!lent.hasAddress() && !isMapped) {
      segment = Mapping.checked(lent, Mapping.open(lent), arena);
      isMapped = true;
    }
    return isWritable ? segment : segment.asReadOnly();
  }

  @Override
  public MemoryBuffer buffer() {
    SegmentLease.requireUsable(segment);
    if (standIn == null) {
      Handle handle = new Handle(lent.byteSize(), new Loan(lent, lender, !isWritable));
      handle.position = lent.position;
      handle.queues = queue == null ? null : Queues.on(queue);
      standIn = handle.addReference().published();
    }
    return standIn;
  }

  @Override
  public void close() {
    SegmentLease.requireUsable(segment);
    arena.close();
    try {
      if (isMapped) {
        Mapping.close(lent);
      }
    } finally {
      giveBack();
    }
  }

  private void giveBack() {
    if (standIn == null) {
      lender.takeBack(isWritable, queue == null ? List.of() : List.of(queue));
    } else {
      standIn.closeIfOpen();
      standIn.dropReference();
    }
  }
}
