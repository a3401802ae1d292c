package dev.cistern.spark;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.util.collection.unsafe.sort.PrefixComparators;
import org.apache.spark.util.collection.unsafe.sort.RecordComparator;
import org.apache.spark.util.collection.unsafe.sort.UnsafeExternalSorter;
import org.apache.spark.util.collection.unsafe.sort.UnsafeSorterIterator;

/** The sorter behind Spark's own sorts, which lives in off-heap memory here. */
final class Sorters {
  private static final int RECORD_BYTES = 8 << 10;

  private static final class KeysOnly extends RecordComparator {
    @Override
    public int compare(Object a, long aStart, int aLength, Object b, long bStart, int bLength) {
      return 0;
    }
  }

  private Sorters() {}

  /** Returns one that was given records in descending order. It ends with the task. */
  static UnsafeExternalSorter filled(long byteSize) throws IOException {
    TaskContext task = TaskContext.get();
    UnsafeExternalSorter sorter =
        UnsafeExternalSorter.create(
            task.taskMemoryManager(),
            SparkEnv.get().blockManager(),
            SparkEnv.get().serializerManager(),
            task,
            KeysOnly::new,
            PrefixComparators.LONG,
            /* initialSize= */ 8192,
            /* pageSizeBytes= */ Sparks.MIB,
            Integer.MAX_VALUE,
            Long.MAX_VALUE,
            /* spillMergeFactor= */ -1,
            /* canUseRadixSort= */ true);
    byte[] record = new byte[RECORD_BYTES];
    for (long key = byteSize / RECORD_BYTES - 1; key >= 0; key--) {
      sorter.insertRecord(record, Platform.BYTE_ARRAY_OFFSET, RECORD_BYTES, key, false);
    }
    return sorter;
  }

  static void check(UnsafeSorterIterator sorted, long byteSize) throws IOException {
    long count = 0;
    while (sorted.hasNext()) {
      sorted.loadNext();
      assertThat(sorted.getKeyPrefix()).isEqualTo(count++);
    }
    assertThat(count).isEqualTo(byteSize / RECORD_BYTES);
  }
}
