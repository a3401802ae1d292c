package dev.cistern.spill.catalog;

import dev.cistern.Request;
import dev.cistern.internal.Bytes;
import dev.cistern.spill.disk.DiskRecord;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/// One piece of data: where it is, and who is using it. Guarded by the [Catalog]. The thread that
/// holds the entry's latch may call the public methods without the catalog's lock.
///
/// Invariant: unless the entry is blank or removed, it has a filled replica or a record on disk,
/// and all of those hold the same bytes. While it has a writer, its bytes are in exactly one place.
public final class Entry {
  /// The next use of an entry that has no hint.
  static final long NEVER = Long.MAX_VALUE;

  /// Why a thread holds the entry's latch.
  enum Latch {
    NONE,
    /// To move or free the entry. The holder waits for no other latch, so any thread may wait for
    /// it.
    MOVING,
    /// To prepare a lease. The holder may wait for the moves of other entries.
    LEASING
  }

  public final long byteSize;

  /// What each replica is allocated with. It always names an owner.
  public final Request request;

  /// Indexed by tier.
  final @Nullable Replica[] replicas;

  @Nullable DiskRecord record;

  /// Whether [DiskSpace] lists the record as one that can be given up.
  boolean isRecordSpare;

  /// Whether the entry has never been written, and so need not be kept anywhere.
  boolean isBlank;

  Latch latch = Latch.NONE;

  /// Lets a waiter see that the latch was released, even if another thread has taken it since.
  int unlatchCount;

  int readers;
  boolean hasWriter;
  boolean isClosed;

  /// Whether the entry is freed and out of the catalog. An `Error` can stop a close short of this.
  boolean isRemoved;

  boolean isPrefetchWanted;

  long lastUse;
  long useCount;
  long nextUse = NEVER;

  /// The device work that may still be using the entry.
  List<UseFence> fences = List.of();

  private final long number;
  private boolean isGivenOut;
  private volatile boolean isEager;

  Entry(long number, Request request, int tiers) {
    this.number = number;
    this.request = request;
    byteSize = request.byteSize();
    replicas = new Replica[tiers];
  }

  public static List<Request> requestsOf(List<Entry> entries) {
    List<Request> requests = new ArrayList<>(entries.size());
    for (Entry entry : entries) {
      requests.add(entry.request);
    }
    return requests;
  }

  public String owner() {
    return request.owner().orElseThrow();
  }

  public boolean isBlank() {
    return isBlank;
  }

  /// Tells whether evicting the entry would take a write.
  public boolean isDirty() {
    return !isBlank && places() == 1;
  }

  /// Counts the filled replicas and the disk record.
  public int places() {
    int places = record == null ? 0 : 1;
    for (Replica replica : replicas) {
      places += replica != null && replica.isFilled ? 1 : 0;
    }
    return places;
  }

  public @Nullable DiskRecord record() {
    return record;
  }

  public boolean hasReplicaIn(Tier tier) {
    return replicas[tier.index] != null;
  }

  /// The entry must have a replica in `tier`.
  public Replica replicaIn(Tier tier) {
    return Objects.requireNonNull(replicas[tier.index]);
  }

  /// Returns the filled replica in the fastest tier, if there is any.
  public @Nullable Replica fastest() {
    for (Replica replica : replicas) {
      if (replica != null && replica.isFilled) {
        return replica;
      }
    }
    return null;
  }

  /// Returns a new list of the replicas, fastest first.
  public List<Replica> presentReplicas() {
    List<Replica> present = new ArrayList<>(replicas.length);
    for (Replica replica : replicas) {
      if (replica != null) {
        present.add(replica);
      }
    }
    return present;
  }

  /// Only for an entry that has no lease, since the end of a lease adds fences.
  public List<UseFence> unreachedFences() {
    return fences.stream().filter(fence -> !fence.isReached()).toList();
  }

  /// Returns false for an entry whose allocation was refused, so that no user ever had it.
  public boolean isGivenOut() {
    return isGivenOut;
  }

  public void markGivenOut() {
    isGivenOut = true;
  }

  /// Tells whether the entry's memory goes straight back to the resource when it is freed.
  public boolean isEager() {
    return isEager;
  }

  /// Needs neither the lock nor the latch.
  public void setEager(boolean isEager) {
    this.isEager = isEager;
  }

  boolean isLeased() {
    return readers > 0 || hasWriter;
  }

  boolean isLatched() {
    return latch != Latch.NONE;
  }

  /// Returns the older fences that the new ones supersede.
  List<UseFence> addFences(List<UseFence> added) {
    List<UseFence> kept = new ArrayList<>(added);
    List<UseFence> superseded = new ArrayList<>();
    for (UseFence old : fences) {
      (added.stream().anyMatch(fence -> fence.absorbs(old)) ? superseded : kept).add(old);
    }
    fences = kept;
    return superseded;
  }

  @Override
  public String toString() {
    return "spillable %d (%s, of %s)".formatted(number, Bytes.format(byteSize), owner());
  }
}
