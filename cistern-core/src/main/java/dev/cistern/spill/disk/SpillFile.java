package dev.cistern.spill.disk;

import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.EOFException;
import java.io.IOException;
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

/// A store's one file. On Unix it has no name from the moment it is open, and Windows deletes it
/// with its last handle, so however the process ends, nothing is left.
///
/// Only [IoThreads] read and write it, because an interrupt of any other thread would close it.
public final class SpillFile implements AutoCloseable {
  private final FileChannel channel;

  /// Writes share this, so that none lands in a tail that is being cut off.
  private final ReadWriteLock length = new ReentrantReadWriteLock();

  public SpillFile(FileChannel channel) {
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

  /// Words a fault. These kinds give only a path as their message.
  public static String causeOf(IOException fault) {
    return switch (fault) {
      case FileAlreadyExistsException inTheWay -> inTheWay.getFile() + " is not a folder";
      case NoSuchFileException missing -> missing.getFile() + " cannot be made";
      case AccessDeniedException denied -> "access to " + denied.getFile() + " is denied";
      default -> Objects.requireNonNullElse(fault.getMessage(), fault.toString());
    };
  }

  public void write(ByteBuffer bytes, long position) throws IOException {
    length.readLock().lock();
    try {
      for (long next = position; bytes.hasRemaining(); ) {
        next += channel.write(bytes, next);
      }
    } finally {
      length.readLock().unlock();
    }
  }

  public void read(ByteBuffer bytes, long position) throws IOException {
    for (long next = position; bytes.hasRemaining(); ) {
      int count = channel.read(bytes, next);
      if (count < 0) {
        throw new EOFException();
      }
      next += count;
    }
  }

  /// Cuts the file down to what `newLength` says once no write is under way.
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
    channel.close();
  }
}
