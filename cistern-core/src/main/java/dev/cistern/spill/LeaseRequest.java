package dev.cistern.spill;

import dev.cistern.Request;
import dev.cistern.internal.Cleanup;
import dev.cistern.pool.buffer.PinnedLease;
import dev.cistern.pool.diagnostics.RefusalReport;
import dev.cistern.pool.engine.TierAccess;
import dev.cistern.pool.reclaim.Arbitration;
import dev.cistern.pool.reclaim.Refusal;
import dev.cistern.spi.DeviceQueue;
import dev.cistern.spill.SpillStats.Step;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/// One caller's request for some leases, all or none.
///
/// An attempt takes all its entries in one step, having waited with none, so two callers cannot
/// each hold what the other needs. One that fails gives them all back.
final class LeaseRequest implements TierAccess.Operation {
  /// An access, with its defaults filled in.
  ///
  /// @param isOrdered whether the caller's work follows all earlier work on the queue
  record Want(
      Entry entry, Tier tier, boolean writes, @Nullable DeviceQueue queue, boolean isOrdered) {
    static Want of(Entry entry, Tier tier, boolean writes, @Nullable DeviceQueue queue) {
      return queue != null
          ? new Want(entry, tier, writes, queue, true)
          : new Want(entry, tier, writes, tier.queue, !tier.isHostAccessible);
    }

    Replica copy() {
      return Objects.requireNonNull(entry.copies[tier.index]);
    }

    boolean isAbsent() {
      return entry.copies[tier.index] == null;
    }

    /// Tells whether it can be granted with nothing to move, free or wait for.
    boolean isReady() {
      if (isAbsent() || (writes && entry.places() > 1)) {
        return false;
      }
      for (int index = 0; index < entry.marks.size(); index++) {
        UseFence mark = entry.marks.get(index);
        if ((writes || mark.writes) && !(isOrdered && mark.queue.equals(queue))) {
          return false;
        }
      }
      return true;
    }

    /// Tells whether it can be granted this instant, without keeping a waiter out.
    boolean isFree() {
      return entry.work == Entry.Work.NONE
          && !entry.isClosed
          && !conflicts()
          && isReady()
          && (!tier.port.isAwaited() || copy().isHeldFromBefore());
    }

    boolean conflicts() {
      return entry.hasWriter || (writes && entry.readers > 0);
    }

    /// Records that the lease is being given out.
    void grant() {
      entry.nextUse = Entry.NEVER;
      entry.isPrefetchWanted = false;
      entry.isBlank &= !writes;
    }

    PinnedLease lease(Replica copy) {
      return new PinnedLease(copy.buffer, copy, writes, queue);
    }
  }

  private final Catalog catalog;
  private final Mover mover;
  private final List<Want> wants;
  private final List<Entry> entries = new ArrayList<>();

  private boolean isCounted;

  /// The entries that this attempt is at work on.
  private final Set<Entry> unready = new LinkedHashSet<>();

  /// The copies that it has pinned, by the index of their want.
  private final @Nullable Replica[] pinned;

  LeaseRequest(Catalog catalog, Mover mover, List<Want> wants) {
    this.catalog = catalog;
    this.mover = mover;
    this.wants = wants;
    pinned = new Replica[wants.size()];
    Map<Entry, Want> first = new HashMap<>();
    for (Want want : wants) {
      entries.add(want.entry());
      Want other = first.putIfAbsent(want.entry(), want);
      if (other != null && (other.writes() || want.writes())) {
        throw new IllegalStateException(
            "The " + want.entry() + " is asked for twice, and a write lease shares with no other.");
      }
    }
  }

  /// The fast path: pins and returns the copy of one want that is ready, or returns null.
  static @Nullable Replica pinIfReady(Catalog catalog, Want want) {
    Entry entry = want.entry();
    synchronized (catalog) {
      if (!want.isFree()) {
        return null;
      }
      Replica copy = want.copy();
      copy.leases++;
      catalog.addLease(entry, want.writes());
      catalog.refresh(entry);
      catalog.hits++;
      want.grant();
      return copy;
    }
  }

  /// Takes the leases, or throws.
  void now() {
    catalog.tiers.forEach(this::refuseIfHopeless);
    Tier fastest = fastestTier();
    fastest.port.run(requestsIn(fastest), this);
  }

  /// Takes the leases, waiting in the queue of the fastest tier that is wanted.
  void within(Duration timeout) throws InterruptedException {
    Objects.requireNonNull(timeout);
    if (Thread.interrupted()) {
      throw new InterruptedException();
    }
    if (pinIfAllReady()) {
      return;
    }
    catalog.tiers.forEach(this::refuseIfHopeless);
    Tier fastest = fastestTier();
    fastest.port.run(requestsIn(fastest), this, timeout);
  }

  /// Returns the copy that was pinned for a want.
  Replica copyFor(int index) {
    return Objects.requireNonNull(pinned[index]);
  }

  List<PinnedLease> leases() {
    List<PinnedLease> leases = new ArrayList<>(wants.size());
    for (int index = 0; index < wants.size(); index++) {
      leases.add(wants.get(index).lease(copyFor(index)));
    }
    return leases;
  }

  @Override
  public void requireOpen() {
    catalog.requireOpen();
  }

  @Override
  public @Nullable Refusal attempt(Arbitration request) throws InterruptedException {
    long startNanos = System.nanoTime();
    List<Want> absent = new ArrayList<>();
    Refusal barred = take(absent, request);
    if (barred != null) {
      return barred;
    }
    boolean granted = false;
    try {
      Refusal refusal = load(absent, request);
      if (refusal != null) {
        return refusal;
      }
      dropOtherCopiesOfWrites();
      grant(absent.size());
      granted = true;
    } finally {
      letGo(granted);
    }
    if (!absent.isEmpty()) {
      long bytes = 0;
      for (Want want : absent) {
        bytes += want.entry().byteSize;
      }
      catalog.meter.record(Step.LEASE_WAIT, bytes, startNanos);
    }
    return null;
  }

  private Tier fastestTier() {
    return wants.stream()
        .map(Want::tier)
        .min(Comparator.comparingInt(tier -> tier.index))
        .orElse(catalog.tiers.getFirst());
  }

  private boolean pinIfAllReady() {
    synchronized (catalog) {
      catalog.requireOpen();
      if (!wants.stream().allMatch(Want::isFree)) {
        return false;
      }
      wants.forEach(want -> catalog.addLease(want.entry(), want.writes()));
      grant(0);
      return true;
    }
  }

  /// Reserves every lease, and adds to `absent` those whose data is not in its tier. Or, for a
  /// waiter's sake, reserves none.
  private @Nullable Refusal take(List<Want> absent, Arbitration request)
      throws InterruptedException {
    synchronized (catalog) {
      catalog.turns.await(entries);
      for (Want want : wants) {
        if (want.conflicts()) {
          throw conflict(want.entry());
        }
        if (want.isAbsent()) {
          absent.add(want);
        } else if (!request.waitsItsTurn() && !want.copy().isHeldFromBefore()) {
          Refusal barred = want.tier().port.yieldToWaiters(want.entry().byteSize);
          if (barred != null) {
            return barred;
          }
        }
      }
      for (int index = 0; index < wants.size(); index++) {
        Want want = wants.get(index);
        catalog.addLease(want.entry(), want.writes());
        if (want.isReady()) {
          pin(index);
        } else if (unready.add(want.entry())) {
          catalog.begin(want.entry(), Entry.Work.LEASING);
        }
      }
      return null;
    }
  }

  /// Nothing is copied until all has room, unless the disk is full.
  private @Nullable Refusal load(List<Want> absent, Arbitration request)
      throws InterruptedException {
    for (Tier tier : catalog.tiers) {
      List<Entry> missing = entriesIn(tier, absent);
      Refusal refusal = missing.isEmpty() ? null : allocate(missing, tier, request);
      if (refusal != null && mover.mayExchangeAfter(refusal)) {
        refusal = exchange(missing, tier, refusal, request);
      }
      if (refusal != null) {
        return refusal;
      }
    }
    unready.forEach(catalog::awaitMarks);
    for (Tier tier : catalog.tiers) {
      for (Entry entry : entriesIn(tier, absent)) {
        if (!Objects.requireNonNull(entry.copies[tier.index]).isFilled) {
          mover.fill(entry, tier);
        }
      }
    }
    return null;
  }

  /// Loads entries one at a time, since each frees the disk space for the next one's victims. Blank
  /// entries free none, so they come last and may not spend the reserve.
  private @Nullable Refusal exchange(
      List<Entry> missing, Tier tier, Refusal first, Arbitration request)
      throws InterruptedException {
    List<Entry> blanks = missing.stream().filter(entry -> entry.isBlank).toList();
    // Entries that got their memory were refused as new data, which no exchange can change.
    if (blanks.size() == missing.size()
        || missing.stream().anyMatch(entry -> entry.copies[tier.index] != null)) {
      return first;
    }
    for (Entry entry : missing) {
      Refusal refusal = entry.isBlank ? null : mover.exchange(entry, tier, request::nested);
      if (refusal != null) {
        return refusal;
      }
    }
    return blanks.isEmpty() ? null : allocate(blanks, tier, request);
  }

  private @Nullable Refusal allocate(List<Entry> entries, Tier tier, Arbitration request)
      throws InterruptedException {
    if (!isCounted) {
      isCounted = true;
      Refusal injected = tier.port.injected(Entry.requestsOf(entries));
      if (injected != null) {
        return injected;
      }
    }
    return mover.allocate(entries, tier, request::nested);
  }

  private void dropOtherCopiesOfWrites() {
    for (Want want : wants) {
      if (want.writes() && unready.contains(want.entry())) {
        List<Replica> others = want.entry().presentCopies();
        others.remove(want.copy());
        catalog.free(others);
        synchronized (catalog) {
          catalog.forgetOnDisk(want.entry());
        }
      }
    }
  }

  private void grant(int misses) {
    synchronized (catalog) {
      for (int index = 0; index < wants.size(); index++) {
        if (pinned[index] == null) {
          pin(index);
        }
        wants.get(index).grant();
      }
      catalog.hits += wants.size() - misses;
      catalog.misses += misses;
    }
  }

  private void letGo(boolean granted) {
    List<Entry> abandoned = new ArrayList<>();
    if (!granted) {
      synchronized (catalog) {
        for (int index = 0; index < wants.size(); index++) {
          Want want = wants.get(index);
          Replica copy = pinned[index];
          if (copy != null) {
            copy.leases--;
            pinned[index] = null;
          }
          if (catalog.removeLease(want.entry(), want.writes())) {
            abandoned.add(want.entry());
          }
        }
      }
    }
    try {
      Cleanup.forEach(unready, catalog::end);
    } finally {
      unready.clear();
      Cleanup.forEach(abandoned, catalog::dispose);
    }
  }

  private void pin(int index) {
    Replica copy = wants.get(index).copy();
    copy.leases++;
    pinned[index] = copy;
    catalog.refresh(copy.entry);
  }

  /// What is there already counts too, since it cannot give way to the rest.
  private void refuseIfHopeless(Tier tier) {
    List<Request> requests = wants.size() < 2 ? List.of() : requestsIn(tier);
    RefusalReport.throwIfAny(requests.size() < 2 ? null : tier.port.hopeless(requests));
  }

  private List<Request> requestsIn(Tier tier) {
    return Entry.requestsOf(entriesIn(tier, wants));
  }

  private static List<Entry> entriesIn(Tier tier, List<Want> wants) {
    List<Entry> entries = new ArrayList<>();
    for (Want want : wants) {
      if (want.tier().equals(tier)) {
        entries.add(want.entry());
      }
    }
    return entries.size() < 2 ? entries : entries.stream().distinct().toList();
  }

  private static IllegalStateException conflict(Entry entry) {
    return new IllegalStateException(
        "The %s is leased for %s, and a write lease shares with no other."
            .formatted(entry, entry.hasWriter ? "writing" : "reading"));
  }
}
