package dev.cistern.arrow;

import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.spill.SpillStore;
import dev.cistern.spill.Spillable;
import java.util.List;
import java.util.Objects;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.ForeignAllocation;
import org.apache.arrow.memory.OutOfMemoryException;
import org.apache.arrow.memory.ReferenceManager;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorLoader;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.VectorUnloader;
import org.apache.arrow.vector.compression.NoCompressionCodec;
import org.apache.arrow.vector.ipc.message.ArrowFieldNode;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.apache.arrow.vector.types.pojo.Schema;

/// A record batch in a [SpillStore], which may move it to disk whenever no vectors are reading it.
/// Thread-safe.
///
/// Its buffers lie side by side in one [Spillable]. The schema and the lengths stay on the Java
/// heap. Dictionaries are not part of a batch: only the indices are stored.
public final class SpillableBatch implements AutoCloseable {
  /// What Arrow's format recommends for the start of each buffer.
  private static final long ALIGNMENT_BYTES = 64;

  private final Schema schema;
  private final int rowCount;
  private final List<ArrowFieldNode> nodes;
  private final List<Long> variadicBufferCounts;
  private final List<Part> parts;
  private final Spillable body;

  private record Part(long offset, long byteSize) {
    long nextOffset() {
      return Math.ceilDiv(offset + byteSize, ALIGNMENT_BYTES) * ALIGNMENT_BYTES;
    }
  }

  private SpillableBatch(Schema schema, ArrowRecordBatch batch, List<Part> parts, Spillable body) {
    this.schema = schema;
    this.parts = parts;
    this.body = body;
    rowCount = batch.getLength();
    nodes = List.copyOf(batch.getNodes());
    variadicBufferCounts = List.copyOf(batch.getVariadicBufferCounts());
  }

  /// Copies the rows of `batch` into `store`. The caller still owns `batch`, and may reuse it.
  ///
  /// @throws OutOfMemoryException if the store cannot make room
  /// @throws UnsupportedOperationException if the host cannot touch the store's first tier, or only
  ///   while it is mapped
  /// @throws IllegalStateException if the store is closed
  /// @throws java.util.concurrent.CancellationException if the thread is interrupted while data
  ///   moves
  public static SpillableBatch copyOf(VectorSchemaRoot batch, SpillStore store) {
    Objects.requireNonNull(store);
    // Rebuild the schema from the vectors: the root's own misses children that a writer added
    // later.
    Schema schema =
        new Schema(
            batch.getFieldVectors().stream().map(FieldVector::getField).toList(),
            batch.getSchema().getCustomMetadata());
    try (ArrowRecordBatch unloaded = new VectorUnloader(batch).getRecordBatch()) {
      List<ArrowBuf> buffers = unloaded.getBuffers();
      Part[] parts = new Part[buffers.size()];
      long offset = 0;
      for (int index = 0; index < parts.length; index++) {
        parts[index] = new Part(offset, buffers.get(index).readableBytes());
        offset = parts[index].nextOffset();
      }
      Spillable body = store.allocate(offset);
      try {
        fill(body, parts, buffers);
        return new SpillableBatch(schema, unloaded, List.of(parts), body);
      } catch (RuntimeException | Error fault) {
        body.close();
        throw fault;
      }
    } catch (MemoryExhaustedException refusal) {
      throw CisternArrow.toArrowException(refusal);
    }
  }

  /// Leases the batch as ordinary vectors, without a copy. It stays in memory until they, and any
  /// that their buffers were transferred to, are closed, which any thread may do.
  ///
  /// Arrow has no read-only vectors, so nothing stops a write. Do not write: other readers would
  /// see the change, and an eviction might lose it.
  ///
  /// @param allocator any Arrow allocator. It counts the batch's size while the vectors are open.
  /// @throws OutOfMemoryException if the store cannot make room, or `allocator` is at its limit
  /// @throws IllegalStateException if this batch or its store is closed
  /// @throws dev.cistern.spill.SpillException if the data cannot be read back, or is damaged
  /// @throws java.util.concurrent.CancellationException if the thread is interrupted while data
  ///   moves
  public VectorSchemaRoot read(BufferAllocator allocator) {
    VectorSchemaRoot root = VectorSchemaRoot.create(schema, Objects.requireNonNull(allocator));
    try (ArrowBuf whole = leaseFor(allocator);
        ArrowRecordBatch batch =
            new ArrowRecordBatch(
                rowCount,
                nodes,
                parts.stream().map(part -> whole.slice(part.offset(), part.byteSize())).toList(),
                NoCompressionCodec.DEFAULT_BODY_COMPRESSION,
                variadicBufferCounts,
                /* alignBuffers= */ true)) {
      new VectorLoader(root).load(batch);
      return root;
    } catch (RuntimeException | Error fault) {
      root.close();
      throw fault;
    }
  }

  /// Starts to bring the batch into memory, and returns at once.
  ///
  /// @throws IllegalStateException if this batch or its store is closed
  public void prefetch() {
    body.prefetch();
  }

  /// Returns the schema.
  public Schema schema() {
    return schema;
  }

  /// Returns the number of rows.
  public int rowCount() {
    return rowCount;
  }

  /// Returns what the batch takes in the store.
  public long byteSize() {
    return body.byteSize();
  }

  /// Frees the batch. Vectors that are reading it stay valid, and it is then freed with the last.
  ///
  /// @throws IllegalStateException if this batch was closed before
  @Override
  public void close() {
    body.close();
  }

  @Override
  public String toString() {
    return "batch of " + rowCount + " rows in " + body;
  }

  private static void fill(Spillable body, Part[] parts, List<ArrowBuf> buffers) {
    try (Lease lease = body.write()) {
      CisternArrow.requireHostAddresses(lease.buffer());
      ArrowBuf target =
          new ArrowBuf(ReferenceManager.NO_OP, null, body.byteSize(), lease.segment().address());
      for (int index = 0; index < parts.length; index++) {
        ArrowBuf source = buffers.get(index);
        target.setBytes(
            parts[index].offset(), source, source.readerIndex(), parts[index].byteSize());
      }
    }
  }

  private ArrowBuf leaseFor(BufferAllocator allocator) {
    try (Lease lease = body.read()) {
      LeasedAllocation loan = new LeasedAllocation(lease.buffer().retain());
      try {
        return allocator.wrapForeignAllocation(loan);
      } catch (RuntimeException | Error fault) {
        loan.release0();
        throw fault;
      }
    } catch (MemoryExhaustedException refusal) {
      throw CisternArrow.toArrowException(refusal);
    }
  }

  private static final class LeasedAllocation extends ForeignAllocation {
    private final MemoryBuffer retained;

    LeasedAllocation(MemoryBuffer retained) {
      super(retained.byteSize(), retained.address());
      this.retained = retained;
    }

    /// Arrow calls this after some of its failures to wrap, but not after a refusal.
    @Override
    protected void release0() {
      if (retained.isOpen()) {
        retained.close();
      }
    }
  }
}
