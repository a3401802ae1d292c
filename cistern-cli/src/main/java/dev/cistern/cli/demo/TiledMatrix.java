package dev.cistern.cli.demo;

import dev.cistern.Lease;
import dev.cistern.Request;
import dev.cistern.spill.SpillStore;
import dev.cistern.spill.Spillable;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongFunction;
import java.util.stream.IntStream;

/// A matrix of floats whose tiles are spillables, each in row order. It grows by one band, or row
/// of tiles, at a time. Its tiles are closed with their store.
final class TiledMatrix {
  private final SpillStore store;
  private final String owner;
  private final long height;
  private final int width;
  private final int tileOrder;
  private final List<List<Spillable>> bands = new ArrayList<>();

  TiledMatrix(SpillStore store, String owner, long height, int width, int tileOrder) {
    this.store = store;
    this.owner = owner;
    this.height = height;
    this.width = width;
    this.tileOrder = tileOrder;
  }

  /// Returns the number of bands that the whole matrix has.
  int bandCount() {
    return Math.toIntExact(Math.ceilDiv(height, tileOrder));
  }

  long firstRowOf(int band) {
    return (long) band * tileOrder;
  }

  List<Spillable> band(int index) {
    return bands.get(index);
  }

  /// Adds a band of zeros.
  List<Spillable> addBand() {
    long columnBytes = (long) rowsIn(bands.size()) * Float.BYTES;
    bands.add(
        IntStream.range(0, Math.ceilDiv(width, tileOrder))
            .mapToObj(tile -> Request.of(columnBytes * columnsIn(tile)).zeroed().ownedBy(owner))
            .map(store::allocate)
            .toList());
    return bands.getLast();
  }

  /// Adds a band with the rows that `rowAt` gives.
  void addBand(LongFunction<float[]> rowAt) {
    long firstRow = firstRowOf(bands.size());
    List<float[]> rows =
        IntStream.range(0, rowsIn(bands.size())).mapToObj(i -> rowAt.apply(firstRow + i)).toList();
    List<Spillable> tiles = addBand();
    for (int tile = 0; tile < tiles.size(); tile++) {
      int columns = columnsIn(tile);
      float[] values = new float[rows.size() * columns];
      for (int line = 0; line < rows.size(); line++) {
        System.arraycopy(rows.get(line), tile * tileOrder, values, line * columns, columns);
      }
      try (Lease lease = tiles.get(tile).write()) {
        lease.buffer().copyFrom(MemorySegment.ofArray(values));
      }
    }
  }

  /// Returns the rows of a band.
  float[][] read(int band) {
    float[][] rows = new float[rowsIn(band)][width];
    for (int tile = 0; tile < band(band).size(); tile++) {
      int columns = columnsIn(tile);
      float[] values = new float[rows.length * columns];
      try (Lease lease = band(band).get(tile).read()) {
        lease.buffer().copyTo(MemorySegment.ofArray(values));
      }
      for (int line = 0; line < rows.length; line++) {
        System.arraycopy(values, line * columns, rows[line], tile * tileOrder, columns);
      }
    }
    return rows;
  }

  /// Starts to bring a band in, if there is such a band.
  void prefetch(int band) {
    if (band < bands.size()) {
      band(band).forEach(Spillable::prefetch);
    }
  }

  /// The last tile of a band may have fewer than the others.
  int columnsIn(int tile) {
    return Math.min(tileOrder, width - tile * tileOrder);
  }

  private int rowsIn(int band) {
    return (int) Math.min(tileOrder, height - firstRowOf(band));
  }
}
