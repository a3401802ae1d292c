package dev.cistern.cli.demo;

import dev.cistern.cli.device.Multiplier;
import dev.cistern.cli.output.Failure;
import dev.cistern.spill.Access;
import dev.cistern.spill.Leases;
import dev.cistern.spill.SpillStore;
import dev.cistern.spill.Spillable;
import java.util.List;
import java.util.stream.Stream;

/// Computes a [PlainProduct] tile by tile in a spill store, with three tiles leased at a time.
///
/// Call [#fill], [#multiply] and [#check] for each band, or row of tiles, in order. Terms are added
/// in the same order as in the plain product, so both round the same way.
final class BlockedProduct {
  private final SpillStore store;
  private final PlainProduct plain;
  private final TiledMatrix left;
  private final TiledMatrix right;
  private final TiledMatrix result;
  private final Multiplier multiplier;

  BlockedProduct(
      SpillStore store, PlainProduct plain, long height, int tileOrder, Multiplier multiplier) {
    this.store = store;
    this.plain = plain;
    left = new TiledMatrix(store, "left", height, plain.width(), tileOrder);
    right = new TiledMatrix(store, "right", plain.width(), plain.width(), tileOrder);
    result = new TiledMatrix(store, "result", height, plain.width(), tileOrder);
    this.multiplier = multiplier;
  }

  int bandCount() {
    return left.bandCount();
  }

  void fill(int band) {
    for (int index = 0; band == 0 && index < right.bandCount(); index++) {
      right.addBand(plain::rightRow);
    }
    left.addBand(plain::leftRow);
  }

  void multiply(int band) {
    left.prefetch(band + 1);
    List<Spillable> sumTiles = result.addBand();
    for (int column = 0; column < sumTiles.size(); column++) {
      for (int k = 0; k < right.bandCount(); k++) {
        try (Leases tiles =
            store.leaseAll(
                Stream.of(
                        Access.read(left.band(band).get(k)),
                        Access.read(right.band(k).get(column)),
                        Access.write(sumTiles.get(column)))
                    .map(multiplier::onQueue)
                    .toList())) {
          multiplier.addProduct(tiles, left.columnsIn(k), result.columnsIn(column));
        }
      }
    }
  }

  void check(int band) throws Failure {
    result.prefetch(band + 1);
    long row = result.firstRowOf(band);
    for (float[] values : result.read(band)) {
      plain.check(row++, values);
    }
  }
}
