package dev.cistern.spill.catalog;

import dev.cistern.pool.reclaim.Refusal;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/// The leases that one thread asks for together, and how far its current attempt has got. Confined
/// to that thread. The package-private methods need the catalog's lock.
///
/// An attempt is [Catalog#reserve], then the loading of the [#misses()], and then either
/// [Catalog#grant] or [Catalog#cancel].
public final class LeaseBatch {
  public final List<LeaseSpec> specs;
  final List<Entry> entries = new ArrayList<>();

  private final List<LeaseSpec> misses = new ArrayList<>();
  private final Set<Entry> latched = new LinkedHashSet<>();

  /// By the index of their spec.
  private final @Nullable Replica[] pinned;

  /// @throws IllegalStateException if two of the leases conflict with each other
  public LeaseBatch(List<LeaseSpec> specs) {
    this.specs = specs;
    pinned = new Replica[specs.size()];
    Map<Entry, LeaseSpec> firstByEntry = new HashMap<>();
    for (LeaseSpec spec : specs) {
      entries.add(spec.entry());
      LeaseSpec other = firstByEntry.putIfAbsent(spec.entry(), spec);
      if (other != null && (other.writes() || spec.writes())) {
        throw new IllegalStateException(
            "The " + spec.entry() + " is asked for twice, and a write lease shares with no other.");
      }
    }
  }

  /// Returns the leases whose data was not in their tier when this attempt began.
  public List<LeaseSpec> misses() {
    return misses;
  }

  /// Returns the entries that this attempt has latched. The caller must release their latches.
  public Set<Entry> latched() {
    return latched;
  }

  /// Returns the replica of a lease that has been granted.
  public Replica replicaFor(int index) {
    return Objects.requireNonNull(pinned[index]);
  }

  boolean grantIfAvailable(EntryTable table) {
    table.requireOpen();
    if (!specs.stream().allMatch(LeaseSpec::isAvailable)) {
      return false;
    }
    specs.forEach(spec -> table.addLease(spec.entry(), spec.writes()));
    grant(table);
    return true;
  }

  /// Reserves every lease: pins the replicas that are ready, and latches the other entries. If a
  /// waiter lets no more requests past, this reserves nothing and returns the refusal.
  ///
  /// @throws IllegalStateException if a lease conflicts with one that is open
  @Nullable Refusal reserve(EntryTable table, boolean waitsItsTurn) {
    misses.clear();
    latched.clear();
    for (LeaseSpec spec : specs) {
      if (spec.conflicts()) {
        throw conflict(spec.entry());
      }
      if (spec.isMiss()) {
        misses.add(spec);
      } else if (!waitsItsTurn && !spec.replica().isPinnedWithoutBarging()) {
        Refusal refusal = spec.tier().access.yieldToWaiters(spec.entry().byteSize);
        if (refusal != null) {
          return refusal;
        }
      }
    }
    for (int index = 0; index < specs.size(); index++) {
      LeaseSpec spec = specs.get(index);
      table.addLease(spec.entry(), spec.writes());
      if (spec.isReady()) {
        pin(table, index);
      } else if (latched.add(spec.entry())) {
        table.latch(spec.entry(), Entry.Latch.LEASING);
      }
    }
    return null;
  }

  void grant(EntryTable table) {
    for (int index = 0; index < specs.size(); index++) {
      if (pinned[index] == null) {
        pin(table, index);
      }
      specs.get(index).markGranted();
    }
    table.hits += specs.size() - misses.size();
    table.misses += misses.size();
  }

  List<Entry> cancel(EntryTable table) {
    List<Entry> disposable = new ArrayList<>();
    for (int index = 0; index < specs.size(); index++) {
      LeaseSpec spec = specs.get(index);
      Replica replica = pinned[index];
      if (replica != null) {
        replica.leases--;
        pinned[index] = null;
      }
      if (table.removeLease(spec.entry(), spec.writes())) {
        disposable.add(spec.entry());
      }
    }
    return disposable;
  }

  private void pin(EntryTable table, int index) {
    Replica replica = specs.get(index).replica();
    pinned[index] = replica;
    table.pin(replica);
  }

  private static IllegalStateException conflict(Entry entry) {
    return new IllegalStateException(
        "The %s is leased for %s, and a write lease shares with no other."
            .formatted(entry, entry.hasWriter ? "writing" : "reading"));
  }
}
