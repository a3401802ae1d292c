package dev.cistern.spill;

import dev.cistern.Request;
import dev.cistern.internal.Bytes;
import dev.cistern.spill.disk.DiskRecord;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/// One piece of data: where it is, and who is using it. Guarded by the [Catalog].
///
/// Invariant: unless it is blank or gone, it has a filled copy or a record on disk, and all of
/// those hold the same bytes. While it has a writer, it has just one.
final class Entry {
  /// The next use of an entry that has no hint.
  static final long NEVER = Long.MAX_VALUE;

  /// What the one thread that may move an entry is doing with it. That thread alone adds and
  /// removes copies, and so may read them without the lock.
  enum Work {
    NONE,
    /// Work that waits for no other thread, and so may be waited for by any.
    MOVING,
    /// Getting ready for a lease, which may wait for other entries' moves.
    LEASING
  }

  final long number;
  final long byteSize;

  /// What each copy is allocated with. It has an owner.
  final Request request;

  /// By tier.
  final @Nullable Replica[] copies;

  @Nullable DiskRecord onDisk;

  /// Whether the record on disk is listed as one that could be given up.
  boolean isDiskSpare;

  /// Whether it has never been written, and so need not be kept anywhere.
  boolean isBlank;

  Work work = Work.NONE;

  /// How often work on it has ended.
  int worksDone;

  int readers;
  boolean hasWriter;
  boolean isClosed;

  /// Whether it is closed, freed and out of the catalog. An `Error` can stop a close short of this.
  boolean isRemoved;

  /// False for an entry whose allocation was refused.
  boolean isGivenOut;

  boolean isPrefetchWanted;

  /// Whether its memory goes back to the resource when it is freed.
  volatile boolean isEager;

  long lastUse;
  long useCount;
  long nextUse = NEVER;

  /// The device work that may still be using it.
  List<UseFence> marks = List.of();

  Entry(long number, Request request, int tiers) {
    this.number = number;
    this.request = request;
    byteSize = request.byteSize();
    copies = new Replica[tiers];
  }

  static List<Request> requestsOf(List<Entry> entries) {
    List<Request> requests = new ArrayList<>(entries.size());
    for (Entry entry : entries) {
      requests.add(entry.request);
    }
    return requests;
  }

  String owner() {
    return request.owner().orElseThrow();
  }

  boolean isLeased() {
    return readers > 0 || hasWriter;
  }

  boolean isDirty() {
    return !isBlank && places() == 1;
  }

  /// Returns in how many places its bytes are.
  int places() {
    int places = onDisk == null ? 0 : 1;
    for (Replica copy : copies) {
      places += copy != null && copy.isFilled ? 1 : 0;
    }
    return places;
  }

  /// Returns the filled copy in the fastest tier, if any.
  @Nullable Replica fastest() {
    for (Replica copy : copies) {
      if (copy != null && copy.isFilled) {
        return copy;
      }
    }
    return null;
  }

  /// Returns its copies, fastest first.
  List<Replica> presentCopies() {
    List<Replica> present = new ArrayList<>(copies.length);
    for (Replica copy : copies) {
      if (copy != null) {
        present.add(copy);
      }
    }
    return present;
  }

  @Override
  public String toString() {
    return "spillable %d (%s, of %s)".formatted(number, Bytes.format(byteSize), owner());
  }
}
