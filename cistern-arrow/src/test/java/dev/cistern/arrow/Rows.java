package dev.cistern.arrow;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.BitVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.IntVector;
import org.apache.arrow.vector.NullVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ViewVarCharVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.arrow.vector.complex.StructVector;
import org.apache.arrow.vector.complex.impl.UnionListWriter;
import org.apache.arrow.vector.types.Types.MinorType;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;

/** Batches with every kind of layout, whose vectors start empty and grow row by row. */
final class Rows {
  private Rows() {}

  static VectorSchemaRoot build(BufferAllocator allocator, int count) {
    BigIntVector numbers = new BigIntVector("number", allocator);
    BitVector flags = new BitVector("flag", allocator);
    VarCharVector words = new VarCharVector("word", allocator);
    ViewVarCharVector views = new ViewVarCharVector("view", allocator);
    ListVector lists = ListVector.empty("list", allocator);
    StructVector structs = StructVector.empty("struct", allocator);
    IntVector members =
        structs.addOrGet("member", FieldType.nullable(MinorType.INT.getType()), IntVector.class);
    List<FieldVector> vectors =
        List.of(numbers, flags, words, views, lists, structs, new NullVector("nothing"));
    // Made before the list's writer gives it a child, so this schema goes out of date.
    Schema schema =
        new Schema(vectors.stream().map(FieldVector::getField).toList(), Map.of("by", "test"));
    VectorSchemaRoot root = new VectorSchemaRoot(schema, vectors, 0);
    UnionListWriter writer = lists.getWriter();
    for (int row = 0; row < count; row++) {
      if (row % 7 != 3) {
        numbers.setSafe(row, 1_000_003L * row);
        flags.setSafe(row, row % 3 == 0 ? 1 : 0);
        words.setSafe(row, wordOf(row).getBytes(UTF_8));
        views.setSafe(row, wordOf(row).getBytes(UTF_8));
        structs.setIndexDefined(row);
        members.setSafe(row, -row);
        writer.setPosition(row);
        writer.startList();
        IntStream.range(row, row + row % 4 + 1).forEach(writer::writeInt);
        writer.endList();
      }
    }
    root.setRowCount(count);
    return root;
  }

  /** Returns what {@link #build} gives, worked out without Arrow. */
  static List<String> expected(int count) {
    return IntStream.range(0, count)
        .mapToObj(
            row ->
                row % 7 == 3
                    ? "null null null null null null null"
                    : "%d %b %s %s %s {\"member\":%d} null"
                        .formatted(
                            1_000_003L * row,
                            row % 3 == 0,
                            wordOf(row),
                            wordOf(row),
                            IntStream.range(row, row + row % 4 + 1)
                                .boxed()
                                .toList()
                                .toString()
                                .replace(" ", ""),
                            -row))
        .toList();
  }

  static List<String> of(VectorSchemaRoot root) {
    List<String> rows = new ArrayList<>();
    for (int row = 0; row < root.getRowCount(); row++) {
      List<String> cells = new ArrayList<>();
      for (FieldVector vector : root.getFieldVectors()) {
        cells.add(String.valueOf(vector.getObject(row)));
      }
      rows.add(String.join(" ", cells));
    }
    return rows;
  }

  private static String wordOf(int row) {
    return "é".repeat(row % 11) + row;
  }
}
