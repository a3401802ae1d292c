package dev.cistern.spill.disk;

import java.util.Comparator;
import java.util.Map;
import java.util.NavigableMap;
import java.util.NavigableSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.LongStream;

/// Hands out room in the spill file, as pairs of start and size. Room is split if no one gap is
/// enough, so all of the limit can be used. Not thread-safe, except for [#usedEnd()].
///
/// Invariant: the gaps lie below the end, and no gap touches another or the end.
public final class FileSpace {
  private record Gap(long start, long byteSize) {}

  public final long limitBytes;

  private final NavigableMap<Long, Gap> byStart = new TreeMap<>();
  private final NavigableSet<Gap> bySize =
      new TreeSet<>(Comparator.comparingLong(Gap::byteSize).thenComparingLong(Gap::start));

  /// Told when the end has moved down.
  private Runnable shrinkListener = () -> {};

  private long usedBytes;
  private volatile long end;

  public FileSpace(long limitBytes) {
    this.limitBytes = limitBytes;
  }

  public void onShrink(Runnable listener) {
    shrinkListener = listener;
  }

  public long usedBytes() {
    return usedBytes;
  }

  public long freeBytes() {
    return limitBytes - usedBytes;
  }

  /// Returns how long the file needs to be.
  public long usedEnd() {
    return end;
  }

  /// `byteSize` is at most [#freeBytes()].
  public long[] take(long byteSize) {
    LongStream.Builder extents = LongStream.builder();
    for (long left = byteSize; left > 0; ) {
      Gap gap = bySize.ceiling(new Gap(0, left));
      if (gap == null && left <= limitBytes - end) {
        long start = end;
        end = start + left;
        extents.add(start).add(left);
        break;
      }
      gap = gap == null ? bySize.last() : gap;
      long takenBytes = Math.min(left, gap.byteSize());
      remove(gap);
      if (takenBytes < gap.byteSize()) {
        add(new Gap(gap.start() + takenBytes, gap.byteSize() - takenBytes));
      }
      extents.add(gap.start()).add(takenBytes);
      left -= takenBytes;
    }
    usedBytes += byteSize;
    return extents.build().toArray();
  }

  public void give(long[] extents) {
    for (int index = 0; index < extents.length; index += 2) {
      give(extents[index], extents[index + 1]);
    }
  }

  private void give(long start, long byteSize) {
    usedBytes -= byteSize;
    long from = start;
    long to = start + byteSize;
    Map.Entry<Long, Gap> before = byStart.lowerEntry(start);
    if (before != null && before.getKey() + before.getValue().byteSize() == start) {
      from = before.getKey();
      remove(before.getValue());
    }
    Gap after = byStart.get(to);
    if (after != null) {
      to += after.byteSize();
      remove(after);
    }
    if (to == end) {
      end = from;
      shrinkListener.run();
    } else {
      add(new Gap(from, to - from));
    }
  }

  private void add(Gap gap) {
    byStart.put(gap.start(), gap);
    bySize.add(gap);
  }

  private void remove(Gap gap) {
    byStart.remove(gap.start());
    bySize.remove(gap);
  }
}
