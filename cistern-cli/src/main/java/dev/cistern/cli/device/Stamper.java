package dev.cistern.cli.device;

import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;

/// Writes and checks [Stamps] in a device's memory: on the host, in a kernel or in a shader.
public interface Stamper extends AutoCloseable {
  /// Stamps memory that the host can access, and skips any other memory.
  Stamper HOST =
      new Stamper() {
        @Override
        public void write(MemoryBuffer buffer, long serial) {
          if (buffer.resource().isHostAccessible()) {
            try (Lease lease = buffer.lease()) {
              Stamps.write(lease.segment(), serial);
            }
          }
        }

        @Override
        public long findCorruption(MemoryBuffer buffer, long serial) {
          if (!buffer.resource().isHostAccessible()) {
            return Stamps.INTACT;
          }
          try (Lease lease = buffer.lease()) {
            return Stamps.firstCorrupted(lease.segment(), serial);
          }
        }
      };

  void write(MemoryBuffer buffer, long serial);

  /// Returns the offset of a stamp that is not as it was written, or [Stamps#INTACT].
  long findCorruption(MemoryBuffer buffer, long serial);

  @Override
  default void close() {}
}
