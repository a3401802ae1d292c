package dev.cistern.spill.catalog;

import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.TreeMap;

/// The sizes of a catalog's entries at one moment, grouped for a report.
///
/// @param byTierAndState for each tier, the sizes by "leased", "moving", "dirty" and "clean"
public record Inventory(
    Totals totals,
    List<Map<String, LongSummaryStatistics>> byTierAndState,
    Map<String, LongSummaryStatistics> byOwner) {
  static Inventory of(EntryTable table) {
    Map<String, LongSummaryStatistics> byOwner = new TreeMap<>();
    table.entries.forEach(entry -> count(byOwner, entry.owner(), entry));
    return new Inventory(
        Totals.of(table), table.tiers.stream().map(tier -> byState(table, tier)).toList(), byOwner);
  }

  private static Map<String, LongSummaryStatistics> byState(EntryTable table, Tier tier) {
    Map<String, LongSummaryStatistics> byState = new TreeMap<>();
    for (Entry entry : table.entries) {
      if (entry.hasReplicaIn(tier)) {
        String unleased = entry.isLatched() ? "moving" : entry.isDirty() ? "dirty" : "clean";
        count(byState, entry.replicaIn(tier).leases > 0 ? "leased" : unleased, entry);
      }
    }
    return byState;
  }

  private static void count(Map<String, LongSummaryStatistics> groups, String name, Entry entry) {
    groups.computeIfAbsent(name, _ -> new LongSummaryStatistics()).accept(entry.byteSize);
  }
}
