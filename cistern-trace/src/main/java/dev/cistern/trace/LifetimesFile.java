package dev.cistern.trace;

import static java.util.stream.Collectors.joining;

import de.siegmar.fastcsv.writer.CsvWriter;
import de.siegmar.fastcsv.writer.LineDelimiter;
import dev.cistern.plan.BufferLifetime;
import dev.cistern.plan.Lifetimes;
import dev.cistern.plan.Plan;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/// Writes MiniMalloc's CSV: `id,lower,upper,size`, and optionally `alignment`, `gaps` and `offset`.
///
/// [Trace#lifetimes()] reads it. An `offset` fixes its buffer, so a plan that was written reads
/// back with every offset in [BufferLifetime#fixedOffset()].
public final class LifetimesFile {
  private static final String ID = "id|buffer|buffer_id";
  private static final String LOWER = "lower|begin|start";
  private static final String UPPER = "upper|end";
  private static final String SIZE = "size";

  private static final Pattern TOTAL = Pattern.compile("(?i)^(grand |sub)?(totals?|sum)\\W*$");
  private static final Pattern GAP = Pattern.compile("(-?\\d+)-(-?\\d+)(?:@(\\d+):(\\d+))?");

  /// An id that a spreadsheet would run as a formula is escaped with a leading apostrophe. An id
  /// that already looks escaped is escaped again, so that the reader can always remove one
  /// apostrophe.
  private static final Pattern FORMULA = Pattern.compile("(?!-\\d+\\z)'*[-=+@]");

  private final CsvTable table;
  private final int id;
  private final int lower;
  private final int upper;
  private final int size;
  private final int alignment;
  private final int gaps;
  private final int offset;

  /// 1 if the column is named `end`, which makes the bounds of lifetimes and gaps inclusive.
  /// Otherwise 0.
  private final int endCorrection;

  private LifetimesFile(CsvTable table) throws FormatException {
    this.table = table;
    id = table.column(ID);
    lower = table.column(LOWER);
    upper = table.column(UPPER);
    size = table.column(SIZE);
    alignment = table.column("alignment");
    gaps = table.column("gaps");
    offset = table.column("offset");
    endCorrection = table.name(upper).equals("end") ? 1 : 0;
  }

  /// Writes a plan with its offsets, in the order of its buffers. It flushes `out` and leaves it
  /// open.
  ///
  /// @throws IOException if `out` does
  public static void write(Plan plan, Writer out) throws IOException {
    List<BufferLifetime> buffers = plan.lifetimes().buffers();
    boolean aligned = plan.byteAlignment() > 1;
    boolean gapped = buffers.stream().anyMatch(buffer -> !buffer.gaps().isEmpty());
    CsvWriter csv = CsvWriter.builder().lineDelimiter(LineDelimiter.LF).build(out);
    try {
      String optional = (aligned ? "alignment," : "") + (gapped ? "gaps," : "");
      csv.writeRecord(("id,lower,upper,size," + optional + "offset").split(",", -1));
      for (BufferLifetime buffer : buffers) {
        CsvWriter.CsvWriterRecord row =
            csv.writeRecord()
                .writeField((FORMULA.matcher(buffer.id()).lookingAt() ? "'" : "") + buffer.id())
                .writeField(Long.toString(buffer.lower()))
                .writeField(Long.toString(buffer.upper()))
                .writeField(Long.toString(buffer.byteSize()));
        if (aligned) {
          row.writeField(Long.toString(buffer.byteAlignment()));
        }
        if (gapped) {
          row.writeField(buffer.gaps().stream().map(Object::toString).collect(joining(" ")));
        }
        row.writeField(Long.toString(plan.offset(buffer.id()))).endRecord();
      }
      csv.flush();
    } catch (UncheckedIOException e) {
      throw e.getCause();
    }
  }

  /// Tells from a file's first [CsvTable#HEAD_BYTES] whether it is a table of lifetimes.
  static boolean startsWithHeader(byte[] head) {
    return CsvTable.hasHeader(head, ID, LOWER, UPPER, SIZE);
  }

  /// Reads a table from its first byte. The caller closes `input`.
  static Lifetimes read(InputStream input) throws IOException {
    return new LifetimesFile(CsvTable.open(input, ID, LOWER, UPPER, SIZE)).readRows();
  }

  private Lifetimes readRows() throws IOException {
    Lifetimes.Builder lifetimes = Lifetimes.builder();
    long totalBytes = 0;
    while (table.next()) {
      try {
        BufferLifetime buffer = readRow();
        if (totalBytes > 0
            && buffer.byteSize() == totalBytes
            && TOTAL.matcher(buffer.id()).find()) {
          throw table.problem(
              "the row "
                  + CsvTable.quoted(buffer.id())
                  + " looks like the total of those above; delete or rename it");
        }
        lifetimes.add(buffer);
        totalBytes += buffer.byteSize();
      } catch (IllegalArgumentException e) {
        String sentence = String.valueOf(e.getMessage());
        throw table.problem(Character.toLowerCase(sentence.charAt(0)) + sentence.substring(1));
      }
    }
    return lifetimes.build();
  }

  private BufferLifetime readRow() throws FormatException {
    BufferLifetime buffer =
        BufferLifetime.of(
            readId(), table.number(lower), exclusive(table.number(upper)), table.number(size));
    if (!table.text(alignment).isEmpty()) {
      buffer = buffer.aligned(table.number(alignment));
    }
    if (!table.text(offset).isEmpty()) {
      buffer = buffer.fixedAt(table.number(offset));
    }
    if (!table.text(gaps).isEmpty()) {
      for (String gap : table.text(gaps).split("\\s+", -1)) {
        buffer = withGap(buffer, gap);
      }
    }
    return buffer;
  }

  private String readId() throws FormatException {
    String text = table.text(id);
    if (text.indexOf('\uFFFD') >= 0) {
      throw table.problem("the id " + CsvTable.quoted(text) + " is not UTF-8; save as CSV UTF-8");
    }
    return text.startsWith("'") && FORMULA.matcher(text).lookingAt() ? text.substring(1) : text;
  }

  private BufferLifetime withGap(BufferLifetime buffer, String text) throws FormatException {
    Matcher gap = GAP.matcher(text);
    if (!gap.matches()) {
      throw table.problem("the gap " + CsvTable.quoted(text) + " is not like 3-7 or 3-7@0:64");
    }
    try {
      long first = Long.parseLong(gap.group(1));
      long after = exclusive(Long.parseLong(gap.group(2)));
      return gap.group(3) == null
          ? buffer.withGap(first, after)
          : buffer.withGap(
              first, after, Long.parseLong(gap.group(3)), Long.parseLong(gap.group(4)));
    } catch (NumberFormatException _) {
      throw table.problem("the gap " + CsvTable.quoted(text) + " does not fit in 64 bits");
    }
  }

  private long exclusive(long end) throws FormatException {
    if (end > Long.MAX_VALUE - endCorrection) {
      throw table.problem("the step after " + end + " does not fit in 64 bits");
    }
    return end + endCorrection;
  }
}
