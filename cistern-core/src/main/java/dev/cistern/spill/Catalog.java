package dev.cistern.spill;

import dev.cistern.Allocator;
import dev.cistern.MemoryBuffer;
import dev.cistern.Request;
import dev.cistern.internal.Cleanup;
import dev.cistern.pool.engine.TierAccess;
import dev.cistern.spi.DeviceQueue;
import dev.cistern.spill.SpillStats.Step;
import dev.cistern.spill.disk.DiskRecord;
import dev.cistern.spill.disk.FileSpace;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/// A store's entries, and each step from one of their states to another. Its monitor is the store's
/// one lock.
///
/// A pool's growth lock may be held when it is taken, never the other way round. So no buffer is
/// allocated or closed under it, and no queue, policy or file is called.
final class Catalog {
  final String name;
  final List<Tier> tiers;
  final StepCounters meter = new StepCounters();
  final EntryWaitQueue turns = new EntryWaitQueue(this);
  final DiskSpace diskSpace;

  final SequencedSet<Entry> entries = new LinkedHashSet<>();

  long hits;
  long misses;
  private long lastNumber;
  private long clock;
  private int atWork;
  private int zeroingThreads;
  private int sleepers;
  private volatile boolean closed;

  Catalog(String name, List<Allocator> allocators, FileSpace fileSpace) {
    this.name = name;
    diskSpace = new DiskSpace(fileSpace, this::forgetOnDisk);
    tiers =
        IntStream.range(0, allocators.size())
            .mapToObj(index -> new Tier(this, index, allocators.get(index)))
            .toList();
  }

  void requireOpen() {
    if (closed) {
      throw new IllegalStateException("The " + this + " is closed.");
    }
  }

  void requireOpen(Entry entry) {
    if (entry.isClosed) {
      requireOpen();
      throw new IllegalStateException("The " + entry + " is closed.");
    }
  }

  /// Returns a new entry, with no copy, on which the caller is at work.
  synchronized Entry add(Request request, boolean isBlank) {
    requireOpen();
    Entry entry = new Entry(++lastNumber, request, tiers.size());
    entries.add(entry);
    diskSpace.add(entry);
    entry.isBlank = isBlank;
    touch(entry);
    begin(entry, Entry.Work.MOVING);
    return entry;
  }

  /// Gives the entry that the caller is at work on a copy that is not filled yet.
  synchronized Replica addCopy(Entry entry, Tier tier, MemoryBuffer buffer) {
    Replica copy = new Replica(entry, tier, buffer);
    entry.copies[tier.index] = copy;
    refresh(entry);
    return copy;
  }

  synchronized void markFilled(Replica copy) {
    copy.isFilled = true;
    TierAccess.unbind(copy.buffer);
  }

  /// Closes copies of entries that the caller is at work on. They stay counted until then, or their
  /// pool would see memory that is live and can never be had.
  void free(List<Replica> copies) {
    try {
      Cleanup.forEach(copies, copy -> copy.buffer.close());
    } finally {
      forget(copies);
    }
  }

  synchronized void forget(List<Replica> copies) {
    for (Replica copy : copies) {
      copy.tier.set(copy, Replica.Status.ABSENT);
      copy.entry.copies[copy.tier.index] = null;
    }
  }

  /// The caller holds the lock.
  void touch(Entry entry) {
    entry.lastUse = ++clock;
  }

  /// Makes the caller, who holds the lock, the one thread that may move an entry.
  void begin(Entry entry, Entry.Work work) {
    entry.work = work;
    atWork++;
    refresh(entry);
  }

  /// Ends the caller's work on an entry. That includes freeing a copy that was never filled, and
  /// the whole entry if it was closed meanwhile.
  void end(Entry entry) {
    try {
      List<Replica> unfilled = entry.presentCopies();
      unfilled.removeIf(copy -> copy.isFilled);
      if (!unfilled.isEmpty()) {
        free(unfilled);
      }
    } finally {
      if (!endUnlessAbandoned(entry)) {
        dispose(entry);
      }
    }
  }

  private synchronized boolean endUnlessAbandoned(Entry entry) {
    if (entry.isClosed && !entry.isLeased()) {
      return false;
    }
    stopWork(entry);
    return true;
  }

  /// The caller holds the lock, and has checked that the lease conflicts with none.
  void addLease(Entry entry, boolean writes) {
    if (writes) {
      entry.hasWriter = true;
    } else {
      entry.readers++;
    }
  }

  /// Undoes [#addLease]. Returns whether the caller, who holds the lock, must now [#dispose].
  boolean removeLease(Entry entry, boolean writes) {
    if (writes) {
      entry.hasWriter = false;
    } else {
      entry.readers--;
    }
    refresh(entry);
    wakeSleepers();
    return beginDisposal(entry);
  }

  /// Ends a lease that was given out.
  void release(Replica copy, boolean wrote, List<DeviceQueue> queues) {
    Entry entry = copy.entry;
    List<UseFence> outdated =
        queues.isEmpty() ? List.of() : addMarks(entry, UseFence.now(queues, wrote));
    boolean isLast;
    synchronized (this) {
      copy.leases--;
      entry.useCount++;
      touch(entry);
      isLast = removeLease(entry, wrote);
    }
    if (isLast) {
      dispose(entry);
    }
    copy.tier.port.wake();
    if (!outdated.isEmpty()) {
      Cleanup.forEach(outdated, UseFence::close);
    }
  }

  /// Returns the marks that the new ones stand in for, which the caller closes.
  synchronized List<UseFence> addMarks(Entry entry, List<UseFence> marks) {
    List<UseFence> kept = new ArrayList<>(marks);
    List<UseFence> outdated = new ArrayList<>();
    for (UseFence old : entry.marks) {
      (marks.stream().anyMatch(mark -> mark.absorbs(old)) ? outdated : kept).add(old);
    }
    entry.marks = kept;
    return outdated;
  }

  /// Waits for the device work on an entry that the caller is at work on.
  void awaitMarks(Entry entry) {
    List<UseFence> marks = takeMarks(entry);
    if (marks.isEmpty()) {
      return;
    }
    long startNanos = System.nanoTime();
    try {
      marks.forEach(UseFence::await);
    } catch (RuntimeException | Error fault) {
      restoreMarks(entry, marks);
      throw fault;
    }
    meter.record(Step.QUEUE_WAIT, entry.byteSize, startNanos);
    Cleanup.forEach(marks, UseFence::close);
  }

  /// Tells whether [#awaitMarks] would return at once. It throws a queue's fault as that does.
  boolean pollMarks(Entry entry) {
    List<UseFence> marks = takeMarks(entry);
    try {
      return marks.stream().allMatch(UseFence::poll);
    } finally {
      restoreMarks(entry, marks);
    }
  }

  private synchronized void restoreMarks(Entry entry, List<UseFence> marks) {
    if (!marks.isEmpty()) {
      entry.marks = Stream.concat(marks.stream(), entry.marks.stream()).toList();
    }
  }

  private synchronized List<UseFence> takeMarks(Entry entry) {
    List<UseFence> marks = entry.marks;
    entry.marks = List.of();
    return marks;
  }

  /// Closes an entry. If it is leased or being moved, whoever is last with it frees it. A second
  /// call finishes what an `Error` cut short.
  void close(Entry entry) {
    StackProbe.requireRoom();
    boolean isLast;
    synchronized (this) {
      isLast = markClosed(entry);
    }
    if (isLast) {
      dispose(entry);
    }
  }

  /// Tells whether an entry that the caller is at work on will never be leased again.
  synchronized boolean isDoomed(Entry entry) {
    entry.isClosed |= closed;
    return entry.isClosed;
  }

  /// Closes the entry of a write lease, and leaves its one copy's buffer to the caller.
  void surrender(Replica copy) {
    boolean isLast;
    synchronized (this) {
      copy.entry.isClosed = true;
      copy.tier.port.bind(copy.buffer);
      forget(List.of(copy));
      isLast = removeLease(copy.entry, true);
    }
    if (isLast) {
      dispose(copy.entry);
    }
  }

  private boolean markClosed(Entry entry) {
    entry.isClosed = true;
    wakeSleepers();
    return beginDisposal(entry);
  }

  private boolean beginDisposal(Entry entry) {
    if (!entry.isClosed || entry.isRemoved || entry.isLeased() || entry.work != Entry.Work.NONE) {
      return false;
    }
    begin(entry, Entry.Work.MOVING);
    return true;
  }

  /// Frees a closed entry that the caller is at work on. Device work is left to the pools.
  ///
  /// The work ends whatever is thrown. If an `Error` leaves a buffer open, the entry stays in the
  /// catalog, where the next close of it or of the store finds it.
  void dispose(Entry entry) {
    long startNanos = System.nanoTime();
    try {
      closeBuffers(entry);
    } finally {
      if (endDisposal(entry, startNanos)) {
        Cleanup.forEach(takeMarks(entry), UseFence::close);
      }
    }
  }

  private void closeBuffers(Entry entry) {
    List<Replica> copies = entry.presentCopies();
    copies.removeIf(copy -> !copy.buffer.isOpen());
    List<UseFence> unreached = entry.marks.stream().filter(mark -> !mark.isReached()).toList();
    if (!unreached.isEmpty()) {
      for (Replica copy : copies) {
        copy.tier.port.bind(copy.buffer);
        unreached.forEach(mark -> copy.buffer.usedOn(mark.queue));
      }
    }
    Cleanup.forEach(
        copies, entry.isEager ? copy -> copy.buffer.closeEagerly() : copy -> copy.buffer.close());
  }

  /// Forgets the copies whose buffers are closed, and the entry too if that is all of them.
  private synchronized boolean endDisposal(Entry entry, long startNanos) {
    try {
      boolean isFreed = true;
      for (Replica copy : entry.copies) {
        if (copy != null && copy.buffer.isOpen()) {
          isFreed = false;
        } else if (copy != null) {
          copy.tier.set(copy, Replica.Status.ABSENT);
          entry.copies[copy.tier.index] = null;
        }
      }
      if (isFreed) {
        forgetOnDisk(entry);
        diskSpace.remove(entry);
        entries.remove(entry);
        entry.isRemoved = true;
        if (entry.isGivenOut) {
          meter.record(Step.FREE, entry.byteSize, startNanos);
        }
      }
      return isFreed;
    } finally {
      stopWork(entry);
    }
  }

  /// Closes every entry there is now.
  void closeEntries() {
    List<Entry> all;
    synchronized (this) {
      all = List.copyOf(entries);
    }
    Cleanup.forEach(all, this::close);
  }

  /// From now on no entry is added.
  synchronized void markClosed() {
    closed = true;
  }

  /// Waits, whatever interrupts come, until no entry is being moved or freed.
  synchronized void awaitRest() {
    boolean interrupted = false;
    while (atWork > 0) {
      try {
        sleep();
      } catch (InterruptedException _) {
        interrupted = true;
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  /// Waits for a change. The caller holds the lock, and checks its condition in a loop.
  @SuppressWarnings("WaitNotInLoop")
  void sleep() throws InterruptedException {
    sleep(Long.MAX_VALUE);
  }

  /// The same, for no more than `maxNanos`.
  void sleep(long maxNanos) throws InterruptedException {
    sleepers++;
    try {
      TimeUnit.NANOSECONDS.timedWait(this, maxNanos);
    } finally {
      sleepers--;
    }
  }

  /// See [DiskSpace#take].
  synchronized @Nullable DiskRecord takeRecord(
      long byteSize, DiskSpace.Room room, boolean isExchange) {
    return diskSpace.take(byteSize, room, isExchange);
  }

  /// Gives an entry the record that has been written for it.
  synchronized void keepRecord(Entry entry, DiskRecord record) {
    diskSpace.file.markWritten(record.extents());
    entry.onDisk = record;
  }

  synchronized void giveRecord(DiskRecord record) {
    diskSpace.give(record);
  }

  synchronized long missingReserveBytes() {
    return diskSpace.missingBytes(0);
  }

  /// Tells whether some data could only be leased in the first tier by a move.
  synchronized boolean hasSpilled() {
    boolean hasSpilled = diskSpace.hasRecords();
    for (int index = 1; index < tiers.size(); index++) {
      hasSpilled |= tiers.get(index).residentBytes > 0;
    }
    return hasSpilled;
  }

  /// See [DiskSpace#takeMissing]. Room that other threads are zeroing is about to come back, so
  /// this waits for them before it returns null.
  synchronized long @Nullable [] takeMissingReserve(long byteSize) throws InterruptedException {
    long[] extents;
    while ((extents = diskSpace.takeMissing(byteSize)) == null && zeroingThreads > 0) {
      sleep();
    }
    zeroingThreads += extents == null ? 0 : 1;
    return extents;
  }

  synchronized void giveMissingReserve(long[] extents, boolean isWritten) {
    zeroingThreads--;
    wakeSleepers();
    if (isWritten) {
      diskSpace.file.markWritten(extents);
    }
    diskSpace.file.give(extents);
  }

  /// Returns the length to which the caller must now cut the spill file.
  synchronized long truncateFileSpace() {
    return diskSpace.file.truncate(diskSpace.reservedFileBytes(0));
  }

  synchronized void forgetOnDisk(Entry entry) {
    if (entry.onDisk != null) {
      diskSpace.give(entry.onDisk);
      entry.onDisk = null;
      refresh(entry);
    }
  }

  /// Brings all that is derived from an entry's state up to date. The caller holds the lock.
  void refresh(Entry entry) {
    boolean isInMemory = false;
    for (Replica copy : entry.copies) {
      if (copy != null) {
        copy.tier.set(copy, statusOf(copy, isInMemory));
        isInMemory = true;
      }
    }
    diskSpace.setSpare(entry, entry.onDisk != null && isInMemory && entry.work == Entry.Work.NONE);
  }

  private static Replica.Status statusOf(Replica copy, boolean hasFaster) {
    if (copy.leases > 0 || copy.entry.work == Entry.Work.LEASING || copy.entry.byteSize == 0) {
      return Replica.Status.PINNED;
    }
    if (copy.entry.work == Entry.Work.MOVING) {
      return Replica.Status.IN_TRANSIT;
    }
    return hasFaster ? Replica.Status.SPARE : Replica.Status.IDLE;
  }

  private void stopWork(Entry entry) {
    entry.work = Entry.Work.NONE;
    entry.worksDone++;
    atWork--;
    wakeSleepers();
    refresh(entry);
  }

  void wakeSleepers() {
    if (sleepers > 0) {
      notifyAll();
    }
  }

  @Override
  public String toString() {
    return "spill store \"" + name + "\"";
  }
}
