package dev.cistern.spill;

import dev.cistern.MemoryBuffer;
import dev.cistern.Request;
import dev.cistern.internal.Faults;
import dev.cistern.pool.engine.TierAccess;
import dev.cistern.pool.reclaim.Errand;
import dev.cistern.pool.reclaim.Refusal;
import dev.cistern.pool.reclaim.Urgency;
import dev.cistern.spill.SpillStats.Step;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/// Makes one new entry: in fresh memory of the first tier, or from a buffer that the user had.
final class EntryFactory {
  private final Catalog catalog;
  private final Mover mover;
  private final Request request;
  private final Tier first;
  private final long startNanos = System.nanoTime();
  private @Nullable Entry made;

  EntryFactory(Catalog catalog, Mover mover, Request request) {
    catalog.requireOpen();
    this.catalog = catalog;
    this.mover = mover;
    this.request = request.owner().isPresent() ? request : request.ownedBy(catalog.name);
    first = catalog.tiers.getFirst();
  }

  Entry allocate() {
    errand(Urgency.NOW, true, this::prepareBlank).runNow();
    return finish();
  }

  Entry allocate(Duration timeout) throws InterruptedException {
    first.port.await(List.of(request), errand(Urgency.IN_TURN, true, this::prepareBlank), timeout);
    return finish();
  }

  /// Takes the buffer's memory if it is of a tier, and otherwise its bytes.
  Entry adopt(MemoryBuffer buffer) {
    for (Tier tier : catalog.tiers) {
      if (tier.port.isSourceOf(buffer)) {
        takeOver(buffer, tier);
        return finish();
      }
    }
    errand(Urgency.NOW, false, copy -> copyIn(buffer, copy)).runNow();
    try {
      buffer.close();
    } catch (RuntimeException fault) {
      // The buffer is closed all the same, so to throw would lose the only way to its bytes.
      Faults.log("An adopted buffer was copied, but its close failed.", fault);
    }
    return finish();
  }

  private Errand errand(Urgency urgency, boolean isBlank, Consumer<Replica> prepare) {
    Refusal injected = first.port.admission(List.of(request), urgency).injected();
    if (injected != null) {
      throw injected.exception();
    }
    return new Errand() {
      @Override
      public void requireOpen() {
        catalog.requireOpen();
      }

      @Override
      public @Nullable Refusal attempt() throws InterruptedException {
        Entry entry = catalog.add(request, isBlank);
        try {
          Refusal denial = mover.allocate(List.of(entry), first, urgency, null);
          if (denial == null) {
            Replica copy = Objects.requireNonNull(entry.copies[0]);
            prepare.accept(copy);
            keep(copy);
          }
          return denial;
        } finally {
          end(entry);
        }
      }
    };
  }

  private void takeOver(MemoryBuffer buffer, Tier tier) {
    Entry entry = catalog.add(request, false);
    try {
      Refusal refusal = mover.admit(entry, Urgency.NOW);
      if (refusal != null) {
        throw refusal.exception();
      }
      keep(catalog.addCopy(entry, tier, tier.port.takeOver(buffer, entry.owner())));
    } catch (InterruptedException interrupt) {
      throw Errand.cancelled(interrupt);
    } finally {
      end(entry);
    }
  }

  private void prepareBlank(Replica copy) {
    if (request.isZeroed()) {
      mover.zero(copy);
    }
  }

  private void copyIn(MemoryBuffer source, Replica target) {
    for (UseFence mark : UseFence.now(TierAccess.queuesOf(source), true)) {
      try {
        mark.await();
      } finally {
        mark.close();
      }
    }
    mover.copy(source, target.buffer);
  }

  private void keep(Replica copy) {
    mover.inheritWork(copy);
    catalog.markFilled(copy);
    made = copy.entry;
    made.isGivenOut = true;
  }

  private void end(Entry entry) {
    if (made == null) {
      catalog.close(entry);
    }
    catalog.end(entry);
  }

  private Entry finish() {
    catalog.meter.record(Step.ALLOCATE, request.byteSize(), startNanos);
    return Objects.requireNonNull(made);
  }
}
