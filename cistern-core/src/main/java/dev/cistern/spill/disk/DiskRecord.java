package dev.cistern.spill.disk;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/// Where an entry's bytes are in the spill file, and a checksum for each chunk of them. The
/// checksums stay in memory, so that stale bytes in the file cannot come with a stale checksum that
/// matches them.
public final class DiskRecord {
  /// The most bytes that one read or write moves. This bounds how long a cancelled transfer goes
  /// on, and how much is left to check once the last read is done.
  public static final int CHUNK_BYTES = 256 << 10;

  private static final long NOT_IN_FILE = -1;

  public record Chunk(int index, long offset, long filePosition, int byteSize) {
    boolean isInFile() {
      return filePosition != NOT_IN_FILE;
    }
  }

  /// The entry's first bytes, for which a full disk had no room. Nearly always empty.
  public final byte[] overflow;

  /// Links the records whose extents wait to be freed.
  public @Nullable DiskRecord nextUnfreed;

  private final long byteSize;
  private final long[] extents;
  public final int[] checksums;

  /// By chunk. Null unless the file is encrypted.
  ChunkCipher.Seal @Nullable [] seals;

  public DiskRecord(long[] extents, byte[] overflow) {
    this.extents = extents;
    this.overflow = overflow;
    List<Chunk> chunks = chunks();
    checksums = new int[chunks.size()];
    byteSize = chunks.isEmpty() ? 0 : chunks.getLast().offset() + chunks.getLast().byteSize();
  }

  public long byteSize() {
    return byteSize;
  }

  /// Returns what [FileSpace#take] gave.
  public long[] extents() {
    return extents;
  }

  public List<Chunk> chunks() {
    List<Chunk> chunks = new ArrayList<>();
    long offset = 0;
    while (offset < overflow.length) {
      int byteSize = (int) Math.min(CHUNK_BYTES, overflow.length - offset);
      chunks.add(new Chunk(chunks.size(), offset, NOT_IN_FILE, byteSize));
      offset += byteSize;
    }
    for (int extent = 0; extent < extents.length; extent += 2) {
      for (long done = 0; done < extents[extent + 1]; ) {
        int byteSize = (int) Math.min(CHUNK_BYTES, extents[extent + 1] - done);
        chunks.add(new Chunk(chunks.size(), offset, extents[extent] + done, byteSize));
        done += byteSize;
        offset += byteSize;
      }
    }
    return chunks;
  }
}
