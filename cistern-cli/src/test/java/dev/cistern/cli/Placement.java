package dev.cistern.cli;

import static org.assertj.core.api.Assertions.assertThat;

import de.siegmar.fastcsv.reader.CsvReader;
import de.siegmar.fastcsv.reader.NamedCsvRecord;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;

/// A row of a placements file.
public record Placement(long lower, long upper, long size, long offset) {
  public static List<Placement> readAll(Path csv) throws IOException {
    try (CsvReader<NamedCsvRecord> rows = CsvReader.builder().ofNamedCsvRecord(csv)) {
      return rows.stream().map(Placement::of).toList();
    }
  }

  private static Placement of(NamedCsvRecord row) {
    return new Placement(
        Long.parseLong(row.getField("lower")),
        Long.parseLong(row.getField("upper")),
        Long.parseLong(row.getField("size")),
        Long.parseLong(row.getField("offset")));
  }

  /// Compares every pair, so that the check shares no idea with the pool.
  public static void assertDisjoint(List<Placement> placements) {
    for (int i = 0; i < placements.size(); i++) {
      Placement one = placements.get(i);
      assertThat(one.lower).isLessThan(one.upper);
      assertThat(placements.subList(0, i).stream().filter(one::overlaps).findAny())
          .as("what overlaps %s", one)
          .isEmpty();
    }
  }

  private boolean overlaps(Placement other) {
    return Math.max(lower, other.lower) < Math.min(upper, other.upper)
        && Math.max(offset, other.offset) < Math.min(offset + size, other.offset + other.size);
  }
}
