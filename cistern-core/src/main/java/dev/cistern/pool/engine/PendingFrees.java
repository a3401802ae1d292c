package dev.cistern.pool.engine;

import dev.cistern.spi.DeviceQueue;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/// Closed buffers that a device queue may still be using.
///
/// Buffers with the same queues form a line, in batches that share their fences. A batch is sealed
/// before its fences are recorded, so they come after all the work on its buffers. Queues and
/// fences are called outside this object's lock.
final class PendingFrees {
  /// Recording a fence costs a driver call, which this many closes share.
  private static final int BATCH_BUFFERS = 64;

  /// A class may hold buffers that a request cannot use, of which so many are looked past.
  private static final int REUSE_PROBES = 8;

  private static final class Closed extends Shelf.Item<Closed> {
    final Batch batch;
    Handle handle;

    /// Its place in the batch.
    int index;

    Closed(Handle handle, Batch batch) {
      this.handle = handle;
      this.batch = batch;
    }
  }

  private static final class Batch {
    final long number;
    final Line line;
    final Fences fences;
    final List<Closed> buffers = new ArrayList<>();
    boolean sealed;

    Batch(long number, Line line) {
      this.number = number;
      this.line = line;
      fences = new Fences(line.queues.all());
    }

    void add(Closed closed) {
      closed.index = buffers.size();
      buffers.add(closed);
    }

    void remove(Closed closed) {
      Closed last = buffers.removeLast();
      if (closed.index < buffers.size()) {
        last.index = closed.index;
        buffers.set(last.index, last);
      }
    }
  }

  private static final class Line {
    final Queues queues;
    final ArrayDeque<Batch> batches = new ArrayDeque<>();

    /// The buffers that the line's one queue may use again at once.
    final Shelf<Closed> reusable;

    final AtomicBoolean reported = new AtomicBoolean();

    Line(Queues queues, long granuleBytes) {
      this.queues = queues;
      reusable = new Shelf<>(granuleBytes);
    }
  }

  private final Recorder recorder;
  private final boolean isDeviceOnly;
  private final Function<Queues, Line> newLine;
  private final Map<Queues, Line> lines = new HashMap<>();
  private long lastBatch;
  private long pendingBytes;
  private long pendingBuffers;
  private volatile boolean empty = true;

  PendingFrees(Backend backend) {
    recorder = backend.recorder;
    isDeviceOnly = !backend.isHostAccessible;
    newLine = queues -> new Line(queues, backend.defaultAlignment);
  }

  boolean isEmpty() {
    return empty;
  }

  synchronized Tally tally() {
    return new Tally(pendingBytes, pendingBuffers);
  }

  synchronized long lastBatch() {
    return lastBatch;
  }

  /// A queue that throws leaves the buffer pending, to be tried again.
  void add(Handle handle, Queues queues) {
    Batch batch;
    synchronized (this) {
      Line line = lines.computeIfAbsent(queues, newLine);
      if (line.batches.isEmpty() || line.batches.getLast().sealed) {
        line.batches.add(new Batch(++lastBatch, line));
      }
      batch = line.batches.getLast();
      Closed closed = new Closed(handle, batch);
      batch.add(closed);
      pendingBytes += handle.byteSize();
      pendingBuffers++;
      if (empty) {
        empty = false;
      }
      if (queues.isOneOrder() && isDeviceOnly && !handle.home.isOwnBlock()) {
        line.reusable.add(closed, handle.byteSize());
      }
      if (queues.mayFenceLater() && batch.buffers.size() < BATCH_BUFFERS) {
        return;
      }
      batch.sealed = true;
    }
    batch.fences.record();
    collect(batch.line);
  }

  /// Places a handle in the memory of a closed buffer of its size class and its queue, where the
  /// queue's order is all the protection it needs.
  boolean reuse(Handle handle, long byteAlignment, Layout in) {
    if (cannotServe(handle, in)) {
      return false;
    }
    synchronized (this) {
      Line line = lines.get(handle.queues);
      Closed closed = line == null ? null : line.reusable.newestLike(handle.byteSize());
      for (int probes = 0; closed != null && probes < REUSE_PROBES; probes++) {
        Handle last = closed.handle;
        if (isAligned(last, byteAlignment) && last.home.refit(last, handle.byteSize())) {
          handOver(closed, handle);
          closed.batch.remove(closed);
          pendingBuffers--;
          return true;
        }
        closed = closed.older;
      }
      return false;
    }
  }

  /// Does the same for a large handle with the front of a larger buffer, whose rest stays pending.
  boolean carve(Handle handle, long byteAlignment, Layout in) {
    if (cannotServe(handle, in)) {
      return false;
    }
    synchronized (this) {
      Line line = lines.get(handle.queues);
      Closed closed = line == null ? null : line.reusable.nextLarger(handle.byteSize());
      if (closed == null || !isAligned(closed.handle, byteAlignment)) {
        return false;
      }
      Handle rest = closed.handle.home.carve(closed.handle, handle.byteSize());
      if (rest == null) {
        return false;
      }
      handOver(closed, handle);
      closed.handle = rest;
      pendingBytes += rest.byteSize();
      closed.batch.line.reusable.add(closed, rest.byteSize());
      return true;
    }
  }

  /// Records every fence that is owed, and frees what is finished. It does not wait, and one
  /// queue's fault stops neither the other queues nor the caller.
  void collect() {
    if (!empty) {
      for (Line line : currentLines()) {
        try {
          sealAndCollect(line);
        } catch (RuntimeException fault) {
          report(line, fault);
        }
      }
    }
  }

  /// Does the same for one queue, which the buffers closed so far then no longer need, or throws.
  void collect(DeviceQueue queue) {
    Each.despiteFaults(
        currentLines().stream().filter(line -> line.queues.all().contains(queue)).toList(),
        this::sealAndCollect);
  }

  /// Waits for the oldest batch whose queues work, and frees it. Returns false if none is as old as
  /// `lastBatch`. The wait is recorded as one for `wantedBytes`.
  boolean awaitOldest(long lastBatch, long wantedBytes) {
    for (Batch batch : oldestFirst(lastBatch, 1)) {
      Events.Wait wait = Recorder.beginWait(wantedBytes);
      try {
        await(batch);
        collect();
        return true;
      } catch (RuntimeException fault) {
        report(batch.line, fault);
      } finally {
        recorder.endWait(wait);
      }
    }
    return false;
  }

  /// Waits for every batch there is now, and then throws the first fault, if any.
  void awaitAll() {
    Each.despiteFaults(oldestFirst(Long.MAX_VALUE, Integer.MAX_VALUE), this::await);
  }

  private synchronized List<Batch> oldestFirst(long lastBatch, int mostPerLine) {
    return lines.values().stream()
        .flatMap(line -> line.batches.stream().limit(mostPerLine))
        .filter(batch -> batch.number <= lastBatch)
        .sorted(Comparator.comparingLong(batch -> batch.number))
        .toList();
  }

  private void await(Batch batch) {
    synchronized (this) {
      batch.sealed = true;
    }
    batch.fences.awaitThen(() -> finish(batch));
  }

  private static void report(Line line, RuntimeException fault) {
    if (!line.reported.getAndSet(true)) {
      Faults.log("Closed buffers stay pending, because their queue or resource failed.", fault);
    }
  }

  private void sealAndCollect(Line line) {
    List<Batch> batches;
    synchronized (this) {
      batches = List.copyOf(line.batches);
      batches.forEach(batch -> batch.sealed = true);
    }
    batches.forEach(batch -> batch.fences.record());
    collect(line);
  }

  private void collect(Line line) {
    for (Batch batch = firstSealed(line); batch != null; batch = firstSealed(line)) {
      Batch first = batch;
      if (!first.fences.ifReached(() -> finish(first))) {
        return;
      }
    }
  }

  /// The batch stays in its line until its memory is back, so that no one finds it in neither.
  private void finish(Batch batch) {
    List<Handle> buffers;
    synchronized (this) {
      buffers = batch.buffers.stream().map(closed -> closed.handle).toList();
      batch.buffers.forEach(batch.line.reusable::remove);
    }
    try {
      Each.despiteFaults(buffers, handle -> handle.home.takeBack(handle));
    } finally {
      synchronized (this) {
        buffers.forEach(handle -> pendingBytes -= handle.byteSize());
        pendingBuffers -= buffers.size();
        batch.line.batches.remove(batch);
        if (batch.line.batches.isEmpty()) {
          lines.remove(batch.line.queues);
        }
        empty = lines.isEmpty();
      }
    }
  }

  private synchronized @Nullable Batch firstSealed(Line line) {
    Batch first = line.batches.peekFirst();
    return first != null && first.sealed ? first : null;
  }

  private synchronized List<Line> currentLines() {
    return List.copyOf(lines.values());
  }

  private boolean cannotServe(Handle handle, Layout in) {
    return empty || handle.queues == null || in instanceof DedicatedLayout;
  }

  private void handOver(Closed closed, Handle heir) {
    Handle last = closed.handle;
    closed.batch.line.reusable.remove(closed);
    pendingBytes -= last.byteSize();
    heir.placeAt(last.home, last.position, last.ticket);
  }

  private static boolean isAligned(Handle handle, long byteAlignment) {
    return (handle.position & (byteAlignment - 1)) == 0;
  }
}
