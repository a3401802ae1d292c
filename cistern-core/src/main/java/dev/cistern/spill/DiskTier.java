package dev.cistern.spill;

import dev.cistern.MemoryBuffer;
import dev.cistern.internal.Bytes;
import dev.cistern.internal.Faults;
import dev.cistern.spill.SpillException.Reason;
import dev.cistern.spill.SpillStats.Step;
import dev.cistern.spill.catalog.Catalog;
import dev.cistern.spill.catalog.DiskSpace.Room;
import dev.cistern.spill.catalog.Entry;
import dev.cistern.spill.catalog.Replica;
import dev.cistern.spill.disk.ChunkedTransfer;
import dev.cistern.spill.disk.DamagedFileException;
import dev.cistern.spill.disk.DiskRecord;
import dev.cistern.spill.disk.DiskRecord.Chunk;
import dev.cistern.spill.disk.IoThreads;
import dev.cistern.spill.disk.SpillFile;
import dev.cistern.spill.disk.StagingBuffers;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
import java.util.zip.CRC32C;

/// The last tier: writes a replica to the spill file, and reads it back and checks it. The caller
/// holds the latch of the replica's entry.
final class DiskTier implements AutoCloseable {
  private static final int THREADS = 4;

  /// Truncation waits, since a freed tail is often written again soon, and would then need new
  /// blocks from the file system.
  private static final long TRUNCATION_DELAY_MILLIS = 2_000;

  final Path folder;
  private final Catalog catalog;
  private final StepCounters steps;
  private final SpillFile file;
  private final StagingBuffers staging;
  private final IoThreads ioThreads;

  /// Held by the one thread that may spend the reserve. The reserve is large enough for only one
  /// exchange at a time.
  private final ReentrantLock exchange = new ReentrantLock();

  private volatile boolean closing;

  DiskTier(
      Catalog catalog, StepCounters steps, Path folder, SpillFile file, StagingBuffers staging) {
    this.catalog = catalog;
    this.steps = steps;
    this.folder = folder;
    this.file = file;
    this.staging = staging;
    ioThreads = new IoThreads("cistern-spill " + catalog.name, THREADS);
    catalog.onFileShrink(this::truncateSoon);
  }

  /// Gives the replica's entry a record on disk, or changes nothing.
  void write(Replica source) throws InterruptedException {
    long startNanos = System.nanoTime();
    MoveEvents.Move move = MoveEvents.start(true);
    Entry entry = source.entry;
    boolean isExchange = isExchanging();
    try {
      DiskRecord record;
      while ((record = catalog.takeRecord(entry.byteSize, Room.ANY, isExchange)) == null) {
        if (isExchange || !growReserve(entry.byteSize)) {
          throw full(entry, entry.byteSize);
        }
      }
      try {
        writeOrGiveBack(source, record);
      } catch (IOException fault) {
        record = catalog.takeRecord(entry.byteSize, Room.ALREADY_WRITTEN, isExchange);
        if (record == null) {
          throw fault;
        }
        writeOrGiveBack(source, record);
      }
    } catch (IOException fault) {
      throw failed("write " + entry + " to", fault);
    }
    move.finish(catalog, entry, source.tier, null);
    steps.record(Step.DISK_WRITE, entry.byteSize, startNanos);
  }

  /// Fills a replica from its entry's record. For host memory, the calling thread checks each chunk
  /// as it arrives.
  void read(DiskRecord record, Replica target) throws InterruptedException {
    long startNanos = System.nanoTime();
    MoveEvents.Move move = MoveEvents.start(false);
    try {
      if (target.tier.isAlwaysMapped) {
        MemorySegment bytes = target.buffer.unsafeSegment();
        new ChunkedTransfer(record.chunks(), chunk -> read(partOf(bytes, chunk), chunk, record))
            .runOn(ioThreads, true, chunk -> check(partOf(bytes, chunk), chunk, record));
      } else {
        new ChunkedTransfer(record.chunks(), chunk -> readStaged(target, chunk, record))
            .runOn(ioThreads, false, _ -> {});
      }
    } catch (DamagedFileException damage) {
      throw damaged(target.entry, damage);
    } catch (IOException fault) {
      throw failed("read " + target.entry + " from", fault);
    }
    move.finish(catalog, target.entry, null, target.tier);
    steps.record(Step.DISK_READ, target.entry.byteSize, startNanos);
  }

  /// Lets this thread's evictions spend the reserve until [#endExchange].
  void beginExchange() throws InterruptedException {
    exchange.lockInterruptibly();
  }

  void endExchange() {
    exchange.unlock();
  }

  /// Refills the reserve, unless this thread is in an exchange and may spend it.
  ///
  /// @param entry the entry whose admission or eviction needs a full reserve, for the message
  /// @throws SpillException if the disk has too little room
  void requireReserve(Entry entry) throws InterruptedException {
    try {
      while (!isExchanging() && catalog.missingReserveBytes() > 0) {
        if (!growReserve(0)) {
          throw full(entry, 0);
        }
      }
    } catch (IOException fault) {
      throw failed("keep room to read spilled data back on", fault);
    }
  }

  /// Makes the transfers that are under way, and any later ones, fail.
  void abandon() {
    closing = true;
  }

  /// Call this only when no transfer is under way.
  @Override
  public void close() {
    ioThreads.shutDownAndJoin();
    try {
      file.close();
    } catch (IOException fault) {
      throw failed("close the spill file on", fault);
    }
  }

  private boolean isExchanging() {
    return exchange.isHeldByCurrentThread();
  }

  /// Writes zeroes for what the reserve lacks. Returns false if the file's limit has no room for
  /// the reserve beside a write of `byteSize`.
  private boolean growReserve(long byteSize) throws IOException, InterruptedException {
    long[] extents = catalog.takeMissingReserve(byteSize);
    if (extents == null) {
      return false;
    }
    boolean isWritten = false;
    try {
      new ChunkedTransfer(new DiskRecord(extents, new byte[0]).chunks(), this::writeZeroes)
          .runOn(ioThreads, false, _ -> {});
      isWritten = true;
    } finally {
      catalog.giveMissingReserve(extents, isWritten);
    }
    return true;
  }

  private void writeZeroes(Chunk chunk) throws IOException {
    throwIfAbandoned();
    file.writeZeroes(chunk);
  }

  private void writeOrGiveBack(Replica source, DiskRecord record)
      throws IOException, InterruptedException {
    boolean isKept = false;
    try {
      write(source, record);
      catalog.keepRecord(source.entry, record);
      isKept = true;
    } finally {
      if (!isKept) {
        catalog.giveRecord(record);
      }
    }
  }

  /// For host memory, the calling thread computes the checksums while an I/O thread writes.
  private void write(Replica source, DiskRecord record) throws IOException, InterruptedException {
    List<Chunk> chunks = record.chunks();
    if (source.tier.isAlwaysMapped) {
      MemorySegment bytes = source.buffer.unsafeSegment();
      new ChunkedTransfer(chunks, chunk -> write(partOf(bytes, chunk), chunk, record))
          .runOn(
              ioThreads,
              false,
              chunk -> record.checksums[chunk.index()] = checksum(partOf(bytes, chunk)));
    } else {
      new ChunkedTransfer(chunks, chunk -> writeStaged(source.buffer, chunk, record))
          .runOn(ioThreads, false, _ -> {});
    }
  }

  private void writeStaged(MemoryBuffer source, Chunk chunk, DiskRecord record) throws IOException {
    try (StagingBuffers.Borrowed stage = staging.borrow();
        MemoryBuffer part = source.slice(chunk.offset(), chunk.byteSize())) {
      MemorySegment bytes = stage.segment.asSlice(0, chunk.byteSize());
      part.copyTo(bytes);
      record.checksums[chunk.index()] = checksum(bytes);
      write(bytes, chunk, record);
    }
  }

  private void write(MemorySegment bytes, Chunk chunk, DiskRecord record) throws IOException {
    throwIfAbandoned();
    file.write(bytes, chunk, record);
  }

  private void readStaged(Replica target, Chunk chunk, DiskRecord record) throws IOException {
    try (StagingBuffers.Borrowed stage = staging.borrow();
        MemoryBuffer part = target.buffer.slice(chunk.offset(), chunk.byteSize())) {
      MemorySegment bytes = stage.segment.asSlice(0, chunk.byteSize());
      read(bytes, chunk, record);
      check(bytes, chunk, record);
      part.copyFrom(bytes);
    }
  }

  private void read(MemorySegment bytes, Chunk chunk, DiskRecord record) throws IOException {
    throwIfAbandoned();
    file.read(bytes, chunk, record);
  }

  private static void check(MemorySegment bytes, Chunk chunk, DiskRecord record)
      throws DamagedFileException {
    if (checksum(bytes) != record.checksums[chunk.index()]) {
      throw new DamagedFileException(
          "the checksum of the part from byte " + chunk.offset() + " is wrong");
    }
  }

  private void throwIfAbandoned() {
    if (closing) {
      catalog.requireOpen();
    }
  }

  private void truncateSoon() {
    ioThreads.executeLater(TRUNCATION_DELAY_MILLIS, this::truncate);
  }

  private void truncate() {
    try {
      file.truncate(catalog::truncateFileSpace);
    } catch (IOException fault) {
      if (!closing) {
        Faults.log(
            "A spill file stays longer than it need be.", failed("give space back to", fault));
      }
    }
  }

  private static MemorySegment partOf(MemorySegment bytes, Chunk chunk) {
    return bytes.asSlice(chunk.offset(), chunk.byteSize());
  }

  private static int checksum(MemorySegment bytes) {
    ByteBuffer buffer = bytes.asByteBuffer();
    CRC32C sum = new CRC32C();
    sum.update(buffer);
    return (int) sum.getValue();
  }

  private SpillException full(Entry entry, long writtenBytes) {
    long usedBytes = catalog.totals().diskBytes();
    long reservedBytes = isExchanging() ? 0 : catalog.reservedFileBytes(writtenBytes);
    String message =
        "The disk at %s has no room for %s: %s of its limit, %s, is used%s. Raise that limit."
            .formatted(
                folder,
                entry,
                Bytes.format(usedBytes),
                Bytes.format(catalog.diskLimitBytes),
                reservedBytes == 0
                    ? ""
                    : ", and " + Bytes.format(reservedBytes) + " must stay free to read data back");
    return new SpillException(Reason.NO_ROOM, message, null);
  }

  private SpillException failed(String act, IOException fault) {
    String message =
        "Cannot %s the disk at %s: %s.".formatted(act, folder, SpillFile.causeOf(fault));
    return new SpillException(Reason.IO_FAILED, message, fault);
  }

  private SpillException damaged(Entry entry, DamagedFileException damage) {
    String message =
        "The copy of %s on the disk at %s is damaged: %s. Close it, and make its data again."
            .formatted(entry, folder, damage.getMessage());
    return new SpillException(Reason.DAMAGED, message, null);
  }
}
