package dev.cistern.examples;

import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.cistern.MemoryBuffer;
import dev.cistern.pool.MemoryPool;
import dev.cistern.spi.Block;
import dev.cistern.spi.MemoryResource;
import dev.cistern.spi.TrackedResource;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/// A resource of your own: each block is a mapped temporary file, and a pool divides the blocks.
/// For one file of a fixed size, `Host.wrap` is enough.
public final class ResourceExample implements MemoryResource {
  private static final long PAGE_BYTES = 4096;

  private record Mapping(FileChannel file, Arena arena, long address, long byteSize)
      implements Block {}

  private ResourceExample() {}

  /// Fills buffers of a pool, and reads their bytes back from the files.
  public static void main(String[] args) throws IOException {
    TrackedResource files = TrackedResource.of(new ResourceExample());
    try (MemoryPool pool = MemoryPool.builder(files).limit(16L << 20).build()) {
      for (int i = 0; i < 1000; i++) {
        try (MemoryBuffer buffer = pool.allocate(1000 + 100L * i)) {
          buffer.fill((byte) i);
          ByteBuffer read = ByteBuffer.allocate(1);
          ((Mapping) buffer.block()).file().read(read, buffer.offset());
          check(read.get(0) == (byte) i, "the file does not have the buffer's bytes");
        }
      }
    }
    check(files.currentBytes() == 0, "a file is still mapped");
    System.out.println("1000 buffers came from " + files.allocations() + " mapped files");
  }

  @Override
  @SuppressWarnings("MustBeClosedChecker") // Closed when the block is freed.
  public @Nullable Block allocate(long byteSize, long byteAlignment) {
    if (byteAlignment > PAGE_BYTES) {
      return null; // A mapping is aligned to a page, and no further.
    }
    try {
      Path path = Files.createTempFile("cistern", ".block");
      FileChannel file = FileChannel.open(path, READ, WRITE, DELETE_ON_CLOSE);
      Arena arena = Arena.ofShared(); // Any thread may free the block.
      try {
        MemorySegment bytes = file.map(FileChannel.MapMode.READ_WRITE, 0, byteSize, arena);
        return new Mapping(file, arena, bytes.address(), byteSize);
      } catch (IOException failure) {
        file.close();
        throw failure;
      }
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }

  @Override
  public void free(Block block) {
    Mapping mapping = (Mapping) block;
    mapping.arena().close();
    try {
      mapping.file().close();
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }

  @Override
  public boolean isHostAccessible() {
    return true;
  }

  @Override
  public boolean isDeviceAccessible() {
    return false;
  }

  /// Names this memory in refusals and leak reports.
  @Override
  public String toString() {
    return "mapped files";
  }

  private static void check(boolean holds, String failure) {
    if (!holds) {
      throw new AssertionError(failure);
    }
  }
}
