package dev.cistern.spill;

import static dev.cistern.internal.Bytes.format;

import dev.cistern.spill.SpillStats.Step;
import java.util.List;
import java.util.Locale;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/// Words the state of a store for a person to read.
final class Dump {
  private static final int MAX_OWNERS = 20;

  private final StringBuilder text = new StringBuilder();

  private Dump() {}

  static String of(Catalog catalog, @Nullable DiskTier disk) {
    List<Map<String, LongSummaryStatistics>> tiers;
    Map<String, LongSummaryStatistics> owners = new TreeMap<>();
    SpillStats stats;
    synchronized (catalog) {
      stats = new SpillStats(catalog);
      tiers = catalog.tiers.stream().map(Dump::statesIn).toList();
      catalog.entries.forEach(entry -> count(owners, entry.owner(), entry));
    }
    Dump dump = new Dump();
    dump.line("%s: %s", catalog, stats);
    for (Tier tier : catalog.tiers) {
      dump.line("Tier %d, %s: %s", tier.index, tier, tier.allocator.stats());
      tiers.get(tier.index).forEach(dump::share);
    }
    if (disk != null) {
      String limit = format(catalog.diskSpace.file.limitBytes);
      dump.line("Disk at %s: %s of %s", disk.folder, format(stats.diskBytes()), limit);
    }
    dump.owners(owners);
    dump.steps(stats);
    return dump.text.toString();
  }

  private static Map<String, LongSummaryStatistics> statesIn(Tier tier) {
    Map<String, LongSummaryStatistics> states = new TreeMap<>();
    for (Entry entry : tier.catalog.entries) {
      Replica copy = entry.copies[tier.index];
      if (copy != null) {
        String rest =
            entry.work != Entry.Work.NONE ? "moving" : entry.isDirty() ? "dirty" : "clean";
        count(states, copy.leases > 0 ? "leased" : rest, entry);
      }
    }
    return states;
  }

  private static void count(Map<String, LongSummaryStatistics> shares, String name, Entry entry) {
    shares.computeIfAbsent(name, _ -> new LongSummaryStatistics()).accept(entry.byteSize);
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
