package dev.cistern.spill;

import static dev.cistern.internal.Bytes.format;

import dev.cistern.spill.SpillStats.Step;
import dev.cistern.spill.catalog.Catalog;
import dev.cistern.spill.catalog.Inventory;
import dev.cistern.spill.catalog.Tier;
import java.util.Locale;
import java.util.LongSummaryStatistics;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/// Describes the state of a store for a person to read.
final class Dump {
  private static final int MAX_OWNERS = 20;

  private final StringBuilder text = new StringBuilder();

  private Dump() {}

  static String of(Catalog catalog, StepCounters steps, @Nullable DiskTier disk) {
    Inventory inventory = catalog.inventory();
    SpillStats stats = new SpillStats(inventory.totals(), steps);
    Dump dump = new Dump();
    dump.line("%s: %s", catalog, stats);
    for (Tier tier : catalog.tiers) {
      dump.line("Tier %d, %s: %s", tier.index, tier, tier.allocator.stats());
      inventory.byTierAndState().get(tier.index).forEach(dump::share);
    }
    if (disk != null) {
      String limit = format(catalog.diskLimitBytes);
      dump.line("Disk at %s: %s of %s", disk.folder, format(stats.diskBytes()), limit);
    }
    dump.owners(inventory.byOwner());
    dump.steps(stats);
    return dump.text.toString();
  }

  private void owners(Map<String, LongSummaryStatistics> owners) {
    line("Owners:");
    owners.entrySet().stream()
        .sorted((a, b) -> Long.compare(b.getValue().getSum(), a.getValue().getSum()))
        .limit(MAX_OWNERS)
        .forEach(owner -> share(owner.getKey(), owner.getValue()));
    if (owners.size() > MAX_OWNERS) {
      line("  and %,d more", owners.size() - MAX_OWNERS);
    }
  }

  private void steps(SpillStats stats) {
    line("Steps:");
    for (Step step : Step.values()) {
      if (stats.count(step) > 0) {
        line(
            "  %-16s %10s in %,d, %,.1f ms",
            step.name().toLowerCase(Locale.ROOT).replace('_', ' '),
            format(stats.bytes(step)),
            stats.count(step),
            stats.time(step).toNanos() / 1e6);
      }
    }
  }

  private void share(String name, LongSummaryStatistics share) {
    line("  %-16s %10s in %,d", name, format(share.getSum()), share.getCount());
  }

  @SuppressWarnings("AnnotateFormatMethod") // That annotation would be a dependency.
  private void line(String format, Object... values) {
    text.append(String.format(Locale.ROOT, format, values)).append('\n');
  }
}
