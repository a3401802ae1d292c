package dev.cistern.spill;

import dev.cistern.Request;
import dev.cistern.internal.Cleanup;
import dev.cistern.pool.buffer.PinnedLease;
import dev.cistern.pool.diagnostics.RefusalReport;
import dev.cistern.pool.engine.TierAccess;
import dev.cistern.pool.reclaim.Arbitration;
import dev.cistern.pool.reclaim.Refusal;
import dev.cistern.spill.SpillStats.Step;
import dev.cistern.spill.catalog.Catalog;
import dev.cistern.spill.catalog.Entry;
import dev.cistern.spill.catalog.LeaseBatch;
import dev.cistern.spill.catalog.LeaseSpec;
import dev.cistern.spill.catalog.Replica;
import dev.cistern.spill.catalog.Tier;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/// One caller's request for several leases, all or none.
///
/// An attempt waits while it holds no entry, and then takes all its entries in one step. So two
/// callers can never each hold what the other needs. A failed attempt gives every entry back.
final class LeaseRequest implements TierAccess.Operation {
  private final Catalog catalog;
  private final EntryLifecycle lifecycle;
  private final Mover mover;
  private final StepCounters steps;
  private final LeaseBatch batch;

  /// An injected failure counts the whole request once, however many attempts it takes.
  private boolean isCountedForInjection;

  LeaseRequest(
      Catalog catalog,
      EntryLifecycle lifecycle,
      Mover mover,
      StepCounters steps,
      List<LeaseSpec> specs) {
    this.catalog = catalog;
    this.lifecycle = lifecycle;
    this.mover = mover;
    this.steps = steps;
    batch = new LeaseBatch(specs);
  }

  /// Takes the leases, or throws.
  void now() {
    catalog.tiers.forEach(this::refuseIfHopeless);
    Tier fastest = fastestTier();
    fastest.access.run(requestsIn(fastest), this);
  }

  /// Takes the leases, waiting in the queue of the fastest tier that is wanted.
  void within(Duration timeout) throws InterruptedException {
    Objects.requireNonNull(timeout);
    if (Thread.interrupted()) {
      throw new InterruptedException();
    }
    if (catalog.pinIfAvailable(batch)) {
      return;
    }
    catalog.tiers.forEach(this::refuseIfHopeless);
    Tier fastest = fastestTier();
    fastest.access.run(requestsIn(fastest), this, timeout);
  }

  /// Returns the replica that was pinned for one of the leases.
  Replica replicaFor(int index) {
    return batch.replicaFor(index);
  }

  List<PinnedLease> leases() {
    List<PinnedLease> leases = new ArrayList<>(batch.specs.size());
    for (int index = 0; index < batch.specs.size(); index++) {
      leases.add(batch.specs.get(index).lease(replicaFor(index)));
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
    Refusal behindWaiter = catalog.reserve(batch, request.waitsItsTurn());
    if (behindWaiter != null) {
      return behindWaiter;
    }
    boolean isGranted = false;
    try {
      Refusal refusal = loadMisses(request);
      if (refusal != null) {
        return refusal;
      }
      dropOtherPlacesOfWrites();
      catalog.grant(batch);
      isGranted = true;
    } finally {
      endAttempt(isGranted);
    }
    if (!batch.misses().isEmpty()) {
      long bytes = 0;
      for (LeaseSpec miss : batch.misses()) {
        bytes += miss.entry().byteSize;
      }
      steps.record(Step.LEASE_WAIT, bytes, startNanos);
    }
    return null;
  }

  private Tier fastestTier() {
    return batch.specs.stream()
        .map(LeaseSpec::tier)
        .min(Comparator.comparingInt(tier -> tier.index))
        .orElse(catalog.tiers.getFirst());
  }

  /// Nothing is copied until every entry has its memory, unless the disk is full.
  private @Nullable Refusal loadMisses(Arbitration request) throws InterruptedException {
    for (Tier tier : catalog.tiers) {
      List<Entry> missing = entriesIn(tier, batch.misses());
      Refusal refusal = missing.isEmpty() ? null : allocate(missing, tier, request);
      if (refusal != null && mover.mayExchangeAfter(refusal)) {
        refusal = exchange(missing, tier, refusal, request);
      }
      if (refusal != null) {
        return refusal;
      }
    }
    batch.latched().forEach(mover::awaitFences);
    for (Tier tier : catalog.tiers) {
      for (Entry entry : entriesIn(tier, batch.misses())) {
        if (!entry.replicaIn(tier).isFilled()) {
          mover.fill(entry, tier);
        }
      }
    }
    return null;
  }

  /// Loads entries one at a time, since each frees the disk space for the next one's victims. Blank
  /// entries free no disk space, so they come last and may not spend the reserve.
  private @Nullable Refusal exchange(
      List<Entry> missing, Tier tier, Refusal first, Arbitration request)
      throws InterruptedException {
    List<Entry> blanks = missing.stream().filter(Entry::isBlank).toList();
    // If an entry has its memory, Mover.admit refused it as new data. An exchange cannot help then.
    if (blanks.size() == missing.size()
        || missing.stream().anyMatch(entry -> entry.hasReplicaIn(tier))) {
      return first;
    }
    for (Entry entry : missing) {
      Refusal refusal = entry.isBlank() ? null : mover.exchange(entry, tier, request::nested);
      if (refusal != null) {
        return refusal;
      }
    }
    return blanks.isEmpty() ? null : allocate(blanks, tier, request);
  }

  private @Nullable Refusal allocate(List<Entry> entries, Tier tier, Arbitration request)
      throws InterruptedException {
    if (!isCountedForInjection) {
      isCountedForInjection = true;
      Refusal injected = tier.access.injected(Entry.requestsOf(entries));
      if (injected != null) {
        return injected;
      }
    }
    return mover.allocate(entries, tier, request::nested);
  }

  /// A write makes the entry's other replicas and its disk record out of date.
  private void dropOtherPlacesOfWrites() {
    for (LeaseSpec spec : batch.specs) {
      Entry entry = spec.entry();
      if (spec.writes() && batch.latched().contains(entry)) {
        List<Replica> others = entry.presentReplicas();
        others.remove(entry.replicaIn(spec.tier()));
        lifecycle.free(others);
        catalog.dropRecord(entry);
      }
    }
  }

  private void endAttempt(boolean isGranted) {
    List<Entry> disposable = isGranted ? List.of() : catalog.cancel(batch);
    try {
      Cleanup.forEach(List.copyOf(batch.latched()), lifecycle::unlatch);
    } finally {
      Cleanup.forEach(disposable, lifecycle::dispose);
    }
  }

  /// Entries that are in the tier already count too: they cannot be evicted for the others.
  private void refuseIfHopeless(Tier tier) {
    List<Request> requests = batch.specs.size() < 2 ? List.of() : requestsIn(tier);
    RefusalReport.throwIfAny(requests.size() < 2 ? null : tier.access.hopeless(requests));
  }

  private List<Request> requestsIn(Tier tier) {
    return Entry.requestsOf(entriesIn(tier, batch.specs));
  }

  private static List<Entry> entriesIn(Tier tier, List<LeaseSpec> specs) {
    List<Entry> entries = new ArrayList<>();
    for (LeaseSpec spec : specs) {
      if (spec.tier().equals(tier)) {
        entries.add(spec.entry());
      }
    }
    return entries.size() < 2 ? entries : entries.stream().distinct().toList();
  }
}
