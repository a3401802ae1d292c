package dev.cistern.spill.disk;

import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.cistern.spill.disk.DiskRecord.Chunk;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/// A store's one file. On Unix it has no name from the moment it is open, and Windows deletes it
/// with its last handle, so however the process ends, nothing is left.
///
/// Only [IoThreads] read and write it, because an interrupt of any other thread would close it.
public final class SpillFile implements AutoCloseable {
  private final FileChannel channel;

  /// Writes hold the read lock and truncation the write lock, so that no write lands in a tail that
  /// is being cut off.
  private final ReadWriteLock length = new ReentrantReadWriteLock();

  private final @Nullable ChunkCipher cipher;

  /// For encrypted chunks, and for zeroes. A thread that has one of these buffers borrows no other.
  private final StagingBuffers scratch =
      new StagingBuffers(DiskRecord.CHUNK_BYTES + ChunkCipher.TAG_BYTES);

  /// @param cipher null to write data in clear
  public SpillFile(FileChannel channel, @Nullable ChunkCipher cipher) {
    this.cipher = cipher;
    this.channel = channel;
  }

  public static FileChannel create(Path folder) throws IOException {
    Files.createDirectories(folder);
    FileAttribute<?>[] onlyOurs =
        folder.getFileSystem().supportedFileAttributeViews().contains("posix")
            ? new FileAttribute<?>[] {
              PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------"))
            }
            : new FileAttribute<?>[0];
    return FileChannel.open(
        folder.resolve("cistern-" + UUID.randomUUID() + ".spill"),
        Set.of(CREATE_NEW, READ, WRITE, DELETE_ON_CLOSE),
        onlyOurs);
  }

  /// Describes a fault for a message. The JDK's own message for the first three kinds is only a
  /// path.
  public static String causeOf(IOException fault) {
    return switch (fault) {
      case FileAlreadyExistsException inTheWay -> inTheWay.getFile() + " is not a folder";
      case NoSuchFileException missing -> missing.getFile() + " cannot be made";
      case AccessDeniedException denied -> "access to " + denied.getFile() + " is denied";
      default -> Objects.requireNonNullElse(fault.getMessage(), fault.toString());
    };
  }

  /// Stores one chunk of a record. A record's chunks are written by one thread.
  public void write(MemorySegment bytes, Chunk chunk, DiskRecord record) throws IOException {
    if (!chunk.isInFile()) {
      overflowOf(record, chunk).copyFrom(bytes);
    } else if (cipher == null) {
      write(bytes.asByteBuffer(), chunk.filePosition());
    } else {
      if (record.seals == null) {
        record.seals = new ChunkCipher.Seal[record.checksums.length];
      }
      try (StagingBuffers.Borrowed borrowed = scratch.borrow()) {
        MemorySegment sealed =
            borrowed.segment.asSlice(0, chunk.byteSize() + ChunkCipher.TAG_BYTES);
        record.seals[chunk.index()] = cipher.encrypt(bytes, sealed);
        write(sealed.asByteBuffer().limit(chunk.byteSize()), chunk.filePosition());
      }
    }
  }

  /// Makes the file system set blocks aside for a chunk.
  public void writeZeroes(Chunk chunk) throws IOException {
    try (StagingBuffers.Borrowed borrowed = scratch.borrow()) {
      MemorySegment zeroes = borrowed.segment.asSlice(0, chunk.byteSize()).fill((byte) 0);
      write(zeroes.asByteBuffer(), chunk.filePosition());
    }
  }

  /// Fills `bytes` with one chunk of a record. The caller compares its checksum.
  public void read(MemorySegment bytes, Chunk chunk, DiskRecord record) throws IOException {
    if (!chunk.isInFile()) {
      bytes.copyFrom(overflowOf(record, chunk));
    } else if (cipher == null) {
      read(bytes.asByteBuffer(), chunk.filePosition());
    } else {
      try (StagingBuffers.Borrowed borrowed = scratch.borrow()) {
        MemorySegment sealed =
            borrowed.segment.asSlice(0, chunk.byteSize() + ChunkCipher.TAG_BYTES);
        read(sealed.asByteBuffer().limit(chunk.byteSize()), chunk.filePosition());
        if (!cipher.decrypt(sealed, Objects.requireNonNull(record.seals)[chunk.index()], bytes)) {
          throw new DamagedFileException(
              "the part from byte " + chunk.offset() + " fails authentication");
        }
      }
    }
  }

  private static MemorySegment overflowOf(DiskRecord record, Chunk chunk) {
    return MemorySegment.ofArray(record.overflow).asSlice(chunk.offset(), chunk.byteSize());
  }

  private void write(ByteBuffer bytes, long position) throws IOException {
    length.readLock().lock();
    try {
      for (long next = position; bytes.hasRemaining(); ) {
        next += channel.write(bytes, next);
      }
    } finally {
      length.readLock().unlock();
    }
  }

  private void read(ByteBuffer bytes, long position) throws IOException {
    for (long next = position; bytes.hasRemaining(); ) {
      int count = channel.read(bytes, next);
      if (count < 0) {
        throw new DamagedFileException("the file is cut short");
      }
      next += count;
    }
  }

  /// Waits until no write is under way, and then asks `newLength` and cuts the file to that length.
  public void truncate(LongSupplier newLength) throws IOException {
    length.writeLock().lock();
    try {
      channel.truncate(newLength.getAsLong());
    } finally {
      length.writeLock().unlock();
    }
  }

  @Override
  public void close() throws IOException {
    try (scratch) {
      channel.close();
    }
  }
}
