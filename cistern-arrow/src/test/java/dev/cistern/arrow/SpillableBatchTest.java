package dev.cistern.arrow;

import static dev.cistern.testing.Sizes.MIB;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.pool.MemoryPool;
import dev.cistern.spill.SpillStore;
import dev.cistern.testing.FakeMemory;
import dev.cistern.testing.Threads;
import java.util.List;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.OutOfMemoryException;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

final class SpillableBatchTest extends Rig {
  private SpillableBatch stored(int count) {
    try (VectorSchemaRoot root = Rows.build(arrow, count)) {
      return SpillableBatch.copyOf(root, store);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 4, 64, 5000})
  void everyLayoutComesBackFromDisk(int count) {
    try (SpillableBatch batch = stored(count)) {
      assertThat(store.spill(Long.MAX_VALUE)).isEqualTo(batch.byteSize());
      pool.trim();
      assertThat(pool.stats().heldBytes()).isZero();
      try (VectorSchemaRoot root = batch.read(arrow)) {
        assertThat(Rows.of(root)).isEqualTo(Rows.expected(count)).hasSize(batch.rowCount());
        assertThat(root.getSchema()).isEqualTo(batch.schema());
        assertThat(root.getSchema().getCustomMetadata()).containsEntry("by", "test");
      }
      assertThat(store.stats().leasedBytes()).containsExactly(0L);
    }
  }

  @Test
  void aBatchWithoutColumnsKeepsItsRowCount() {
    try (VectorSchemaRoot root = new VectorSchemaRoot(List.of(), List.of(), 5);
        SpillableBatch batch = SpillableBatch.copyOf(root, store);
        VectorSchemaRoot back = batch.read(arrow)) {
      assertThat(back.getRowCount()).isEqualTo(5);
    }
  }

  @Test
  void readersShareTheStoresOwnBytes() {
    try (SpillableBatch batch = stored(5000);
        BufferAllocator stock = new RootAllocator();
        VectorSchemaRoot first = batch.read(arrow);
        VectorSchemaRoot second = batch.read(stock)) {
      assertThat(pool.stats().liveBytes()).isEqualTo(batch.byteSize());
      assertThat(second.getVector("word").getDataBufferAddress())
          .isEqualTo(first.getVector("word").getDataBufferAddress());
      assertThat(first.getVector("word").getDataBufferAddress() % 64).isZero();
    }
  }

  @Test
  void aSliceKeepsTheBatchInPlaceUntilAnotherThreadClosesIt() throws Exception {
    VectorSchemaRoot slice;
    try (SpillableBatch batch = stored(5000);
        VectorSchemaRoot root = batch.read(arrow)) {
      slice = new VectorSchemaRoot(root.getFieldVectors().subList(0, 1)).slice(0, 3);
    }
    assertThat(store.spill(Long.MAX_VALUE)).isZero();
    assertThat(store.stats().spillables()).isOne();
    Threads.Started<List<String>> reader =
        Threads.start(
            () -> {
              try (slice) {
                return Rows.of(slice);
              }
            });
    assertThat(reader.result()).containsExactly("0", "1000003", "2000006");
    assertThat(store.stats().spillables()).isZero();
  }

  @Test
  void arrowsOwnRequestsEvictBatches() {
    try (SpillableBatch batch = stored(5000)) {
      try (ArrowBuf _ = arrow.buffer(LIMIT_BYTES)) {
        assertThat(store.stats().diskBytes()).isEqualTo(batch.byteSize());
        assertThat(assertThrows(OutOfMemoryException.class, () -> batch.read(arrow)))
            .hasCauseInstanceOf(MemoryExhaustedException.class);
      }
      batch.prefetch();
      try (VectorSchemaRoot root = batch.read(arrow)) {
        assertThat(Rows.of(root)).isEqualTo(Rows.expected(5000));
      }
    }
  }

  @Test
  void arrowsOwnLimitLeavesNoLeaseBehind() {
    try (SpillableBatch batch = stored(5000);
        BufferAllocator small = arrow.newChildAllocator("small", 0, 1024)) {
      assertThrows(OutOfMemoryException.class, () -> batch.read(small));
      assertThat(store.stats().leasedBytes()).containsExactly(0L);
    }
  }

  @Test
  void aCopyThatFailsLeavesNothingInTheStore() {
    try (VectorSchemaRoot root = Rows.build(arrow, 100);
        MemoryPool device = MemoryPool.builder(FakeMemory.blocks()).limit(MIB).build();
        SpillStore onDevice = SpillStore.builder().tier(device).build()) {
      assertThrows(
          UnsupportedOperationException.class, () -> SpillableBatch.copyOf(root, onDevice));
      assertThat(onDevice.stats().spillables()).isZero();
      try (MemoryBuffer _ = device.allocate(MIB)) {
        assertThrows(OutOfMemoryException.class, () -> SpillableBatch.copyOf(root, onDevice));
      }
      assertThat(Rows.of(root)).isEqualTo(Rows.expected(100));
    }
  }

  @Test
  void aClosedBatchThrows() {
    SpillableBatch batch = stored(10);
    batch.close();
    assertThatIllegalStateException().isThrownBy(() -> batch.read(arrow));
    assertThatIllegalStateException().isThrownBy(batch::close);
  }

  @Test
  void aTierThatMustBeMappedTakesNoBatch() {
    try (VectorSchemaRoot root = Rows.build(arrow, 100);
        MemoryPool mapped = MemoryPool.builder(new MappedMemory()).build();
        SpillStore inMapped = SpillStore.builder().tier(mapped).build()) {
      assertThrows(
          UnsupportedOperationException.class, () -> SpillableBatch.copyOf(root, inMapped));
      assertThat(inMapped.stats().spillables()).isZero();
    }
  }
}
