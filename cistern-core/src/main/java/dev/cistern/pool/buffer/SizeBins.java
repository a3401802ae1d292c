package dev.cistern.pool.buffer;

import dev.cistern.internal.Bytes;
import dev.cistern.placement.SizeClasses;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/// Closed buffers by size, the newest first: small ones by class, large ones exactly. Not
/// thread-safe.
final class SizeBins<T extends SizeBins.Item<T>> {
  /// A place in the list of one size.
  abstract static class Item<T> {
    /// Negative while the item is in no list.
    long keyBytes = -1;

    @Nullable T older;
    @Nullable T newer;
  }

  private final long granuleBytes;
  private final @Nullable Object[] newestByClass = new Object[SizeClasses.COUNT];
  private final TreeMap<Long, T> newestBySize = new TreeMap<>();

  SizeBins(long granuleBytes) {
    this.granuleBytes = granuleBytes;
  }

  /// Changes nothing if it runs out of heap.
  void add(T item, long byteSize) {
    long keyBytes = Bytes.alignUp(byteSize, granuleBytes);
    T older = newestLike(byteSize);
    setNewest(keyBytes, item);
    item.keyBytes = keyBytes;
    item.older = older;
    if (older != null) {
      older.newer = item;
    }
  }

  /// Does nothing for an item that is not here.
  void remove(T item) {
    if (item.keyBytes < 0) {
      return;
    }
    if (item.newer == null) {
      setNewest(item.keyBytes, item.older);
    } else {
      item.newer.older = item.older;
    }
    if (item.older != null) {
      item.older.newer = item.newer;
    }
    item.keyBytes = -1;
    item.older = null;
    item.newer = null;
  }

  @SuppressWarnings("unchecked") // Only items are stored.
  @Nullable T newestLike(long byteSize) {
    long keyBytes = Bytes.alignUp(byteSize, granuleBytes);
    return isSmall(keyBytes)
        ? (T) newestByClass[SizeClasses.of((int) keyBytes)]
        : newestBySize.get(keyBytes);
  }

  /// Returns the smallest item above a size that is too large for a class.
  @Nullable T nextLarger(long byteSize) {
    long keyBytes = Bytes.alignUp(byteSize, granuleBytes);
    Map.Entry<Long, T> larger = isSmall(keyBytes) ? null : newestBySize.higherEntry(keyBytes);
    return larger == null ? null : larger.getValue();
  }

  private void setNewest(long keyBytes, @Nullable T item) {
    if (isSmall(keyBytes)) {
      newestByClass[SizeClasses.of((int) keyBytes)] = item;
    } else if (item == null) {
      newestBySize.remove(keyBytes);
    } else {
      newestBySize.put(keyBytes, item);
    }
  }

  private static boolean isSmall(long keyBytes) {
    return keyBytes <= SizeClasses.LARGEST_BYTES;
  }
}
