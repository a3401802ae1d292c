package dev.cistern.cli.device;

import dev.cistern.spill.Access;
import dev.cistern.spill.Leases;

/// Adds the product of two tiles to a third, with the terms in the plain product's order.
public interface Multiplier extends AutoCloseable {
  /// Returns `access`, bound to this multiplier's device queue if it has one.
  default Access onQueue(Access access) {
    return access;
  }

  /// Adds the product of `tiles` 0 and 1 to tile 2. The right tile has `depth` rows and `columns`
  /// columns.
  void addProduct(Leases tiles, int depth, int columns);

  @Override
  default void close() {}
}
