package dev.cistern.spill.catalog;

/// A snapshot of a replica's usage, so that a policy can rank it without the catalog's lock.
///
/// @param version shows afterwards whether the replica was used while it was being ranked
public record RankRequest(
    Replica replica, int version, long lastUse, long useCount, long nextUse, boolean isDirty) {
  static RankRequest of(Replica replica) {
    Entry entry = replica.entry;
    return new RankRequest(
        replica, replica.version, entry.lastUse, entry.useCount, entry.nextUse, entry.isDirty());
  }
}
