package dev.cistern.spill.catalog;

import dev.cistern.internal.Bytes;
import dev.cistern.spill.disk.DiskRecord;
import dev.cistern.spill.disk.FileSpace;
import java.util.LinkedHashSet;
import java.util.NavigableMap;
import java.util.SequencedSet;
import java.util.TreeMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/// Decides which writes get room on the disk, so that a full store can still be read. Guarded by
/// the [Catalog].
///
/// When memory and disk are both full, reading an entry is an *exchange*: victims are written
/// first, and only then does the entry's own record come free. So some room, the *reserve*, is kept
/// for exchanges alone. It is made of:
///
/// - [#MAX_OVERFLOW_BYTES] of Java heap, which is allocated only when an exchange needs it;
/// - free parts of the file that have been written before, so that a full file system cannot refuse
///   them;
/// - *spare* records: those of entries that are in memory too, which can be given up.
public final class DiskSpace {
  /// Which room a write may take.
  public enum Room {
    ANY,
    /// For a second try, after the file system refused to grow the file.
    ALREADY_WRITTEN
  }

  /// A store with no large entry needs no other reserve, so it can use all of its file and writes
  /// no zeroes.
  private static final long MAX_OVERFLOW_BYTES = 4 << 20;

  /// Small victims leave a pool by whole pages, so an exchange may evict this much more.
  private static final long PAGE_BYTES = 2 << 20;

  /// An exchange of entries up to this size fits in the overflow.
  private static final long MAX_SMALL_BYTES = (MAX_OVERFLOW_BYTES - PAGE_BYTES) / 2;

  final FileSpace file;

  private final Consumer<Entry> dropRecord;
  private final SequencedSet<Entry> spares = new LinkedHashSet<>();

  /// How many large entries there are of each size.
  private final NavigableMap<Long, Integer> largeCounts = new TreeMap<>();

  private int entryCount;
  private long liveBytes;
  private long recordBytes;
  private long spareBytes;
  private long overflowBytes;

  /// Records that were given back while the Java heap was full.
  private @Nullable DiskRecord unfreed;

  /// `dropRecord` takes a spare record from its entry, and calls [#give] and [#setSpare].
  DiskSpace(FileSpace file, Consumer<Entry> dropRecord) {
    this.file = file;
    this.dropRecord = dropRecord;
  }

  void add(Entry entry) {
    if (entry.byteSize > MAX_SMALL_BYTES) {
      largeCounts.merge(entry.byteSize, 1, Integer::sum);
    }
    entryCount++;
    liveBytes += entry.byteSize;
  }

  void remove(Entry entry) {
    if (entry.byteSize > MAX_SMALL_BYTES) {
      largeCounts.computeIfPresent(entry.byteSize, (_, count) -> count == 1 ? null : count - 1);
    }
    entryCount--;
    liveBytes -= entry.byteSize;
  }

  void setSpare(Entry entry, boolean isSpare) {
    if (isSpare != entry.isRecordSpare) {
      boolean _ = isSpare ? spares.add(entry) : spares.remove(entry);
      entry.isRecordSpare = isSpare;
      spareBytes += isSpare ? entry.byteSize : -entry.byteSize;
    }
  }

  /// Returns the size of all entries, wherever they are.
  long liveBytes() {
    return liveBytes;
  }

  /// Returns how much of the file holds records.
  long usedBytes() {
    return recordBytes - overflowBytes;
  }

  boolean hasRecords() {
    return recordBytes > 0;
  }

  /// Returns room for a record, or null if there is none. May drop spare records to make that room.
  @Nullable DiskRecord take(long byteSize, Room room, boolean isExchange) {
    freeExtents();
    long reservedBytes = isExchange ? 0 : reservedFileBytes(byteSize);
    long inOverflow = Math.max(0, byteSize - (freeBytes(room) + spareBytes - reservedBytes));
    if (inOverflow > (isExchange ? MAX_OVERFLOW_BYTES - overflowBytes : 0)
        || securedBytes() < reservedBytes) {
      return null;
    }
    byte[] overflow = new byte[(int) inOverflow];
    long inFile = byteSize - inOverflow;
    while (freeBytes(room) < inFile) {
      dropRecord.accept(spares.getFirst());
      freeExtents();
    }
    long[] extents;
    if (room == Room.ALREADY_WRITTEN) {
      extents = file.takeWritten(inFile);
    } else if (reservedBytes > 0 && securedBytes() - inFile < reservedBytes) {
      extents = file.takeUnwrittenFirst(inFile);
    } else {
      extents = file.take(inFile);
    }
    recordBytes += byteSize;
    overflowBytes += inOverflow;
    return new DiskRecord(extents, overflow);
  }

  /// Frees a record. If the Java heap is full, this still succeeds, and a later call frees the
  /// record's extents.
  void give(DiskRecord record) {
    recordBytes -= record.byteSize();
    overflowBytes -= record.overflow.length;
    record.nextUnfreed = unfreed;
    unfreed = record;
    try {
      freeExtents();
    } catch (OutOfMemoryError _) {
      // The record stays in the list.
    }
  }

  /// Returns how much more of the file must be written with zeroes, so that the reserve is whole
  /// after a write of `byteSize`.
  long missingBytes(long byteSize) {
    return Math.max(0, reservedFileBytes(byteSize) - securedBytes());
  }

  /// Returns the extents for [#missingBytes], or null if the file's limit leaves too little.
  long @Nullable [] takeMissing(long byteSize) {
    freeExtents();
    return file.freeBytes() + spareBytes - byteSize < reservedFileBytes(byteSize)
        ? null
        : file.takeUnwrittenFirst(missingBytes(byteSize));
  }

  /// Returns the part of the reserve that must be in the file after a write of `byteSize`.
  long reservedFileBytes(long byteSize) {
    // No exchange can need more than it takes to evict everything.
    long unwrittenBytes = liveBytes - recordBytes + spareBytes - byteSize;
    long reserveBytes = Math.min(largestExchangeBytes(), unwrittenBytes);
    return Math.max(0, reserveBytes - (MAX_OVERFLOW_BYTES - overflowBytes));
  }

  /// An exchange evicts as many bytes as the wanted entry has. Unless all entries have the same
  /// size, the last victim may overshoot that by nearly its own size.
  private long largestExchangeBytes() {
    if (largeCounts.isEmpty()) {
      return MAX_OVERFLOW_BYTES;
    }
    long largestBytes = largeCounts.lastKey();
    boolean areAlike = largeCounts.lastEntry().getValue() == entryCount;
    long bytes = Bytes.saturatedSum(largestBytes, areAlike ? 0 : largestBytes);
    return Math.max(MAX_OVERFLOW_BYTES, Bytes.saturatedSum(bytes, PAGE_BYTES));
  }

  private void freeExtents() {
    while (unfreed != null) {
      file.give(unfreed.extents());
      unfreed = unfreed.nextUnfreed;
    }
  }

  /// Returns the room in the file that an exchange is sure to get.
  private long securedBytes() {
    return file.writtenFreeBytes() + spareBytes;
  }

  private long freeBytes(Room room) {
    return room == Room.ANY ? file.freeBytes() : file.writtenFreeBytes();
  }
}
