package dev.cistern.spill;

/// The policies that come with the store.
enum BuiltInPolicy implements EvictionPolicy {
  LRU,
  LFU,
  MRU,
  FEWEST_EVICTIONS,
  HINTED;

  @Override
  public long rank(Usage usage) {
    return switch (this) {
      case LRU -> 0;
      case LFU -> usage.useCount();
      case MRU -> -usage.lastUse();
      case FEWEST_EVICTIONS -> usage.byteSize();
      // The complement reverses the order and, unlike the negative, cannot overflow.
      case HINTED -> ~usage.nextUse();
    };
  }

  @Override
  public long startingRank(long wantedBytes) {
    return this == FEWEST_EVICTIONS ? wantedBytes : Long.MIN_VALUE;
  }
}
