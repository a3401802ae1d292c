package dev.cistern.trace;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.cistern.plan.BufferLifetime;
import dev.cistern.plan.Lifetimes;
import dev.cistern.plan.Plan;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.StringWriter;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class LifetimesFileTest {
  private static final String CLEAN = "id,lower,upper,size\nä,0,3,1048576\nb,2,5,4096\n";

  private static final List<BufferLifetime> BUFFERS =
      List.of(BufferLifetime.of("ä", 0, 3, 1_048_576), BufferLifetime.of("b", 2, 5, 4096));

  private static List<BufferLifetime> read(byte[] file) throws IOException {
    return LifetimesFile.read(new ByteArrayInputStream(file)).buffers();
  }

  private static List<BufferLifetime> read(String file) throws IOException {
    return read(file.getBytes(UTF_8));
  }

  private static String written(List<BufferLifetime> buffers, long... offsets) throws IOException {
    Lifetimes.Builder lifetimes = Lifetimes.builder();
    buffers.forEach(lifetimes::add);
    StringWriter out = new StringWriter();
    LifetimesFile.write(Plan.of(lifetimes.build(), offsets), out);
    return out.toString();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        CLEAN,
        "\uFEFFid,lower,upper,size\r\nä,0,3,1048576\r\nb,2,5,4096",
        "id,lower,upper,size\rä,0,3,1048576\rb,2,5,4096\r",
        "sep=;\nID;Lower;UPPER;Size\nä;0;3;1.048.576\nb;2;5;4096,00\n",
        "id\tlower\tupper\tsize\nä\t0\t3\t1 048 576\nb\t2\t5\t4096.0\n",
        "\"id\",\"lower\",\"upper\",\"size\"\n\"ä\",\"0\",\"3\",\"1,048,576\"\nb,2,5,\"4,096\"\n",
        "Size, by id; a \"title\"\n,,,\n\nid,lower,upper,size,,\nä,0,3,1048576,,\n,,,\n\nb,2,5,4096\n",
        ", size , note, begin, buffer_id, upper\n, 1048576 ,\"x\ny\", 0, ä, 3\n,4096,,2,b,5\n",
        "buffer,start,end,size,hint,alignment,gaps,offset\nä,0,2,1048576,-1,,,\nb,2,4,4096,7\n"
      })
  void aTableGivesTheSameBuffersHoweverItWasSaved(String file) throws IOException {
    assertThat(LifetimesFile.startsWithHeader(file.getBytes(UTF_8))).isTrue();
    assertThat(read(file)).isEqualTo(BUFFERS);
  }

  @Test
  void unicodeTextIsReadByItsMark() throws IOException {
    assertThat(read(CLEAN.replace(',', '\t').getBytes(UTF_16))).isEqualTo(BUFFERS);
  }

  @Test
  void anIdInAnotherEncodingIsRefusedRatherThanChanged() {
    assertThatThrownBy(() -> read(CLEAN.getBytes(ISO_8859_1)))
        .hasMessageContainingAll("line 2", "UTF-8");
  }

  @Test
  void rowsGoOnAfterThePartThatIsSearchedForTheHeader() throws IOException {
    StringBuilder file = new StringBuilder("id,lower,upper,size\n");
    int rows = 0;
    while (file.length() < 2 * CsvTable.HEAD_BYTES) {
      file.append(rows++).append(",0,1,8\n");
    }
    assertThat(read(file.toString())).hasSize(rows);
  }

  @Test
  void anEndColumnIsInclusiveInGapsToo() throws IOException {
    assertThat(read("id,start,end,size,gaps\na,0,9,8,2-3 6-6@0:4\n"))
        .containsExactly(BufferLifetime.of("a", 0, 10, 8).withGap(2, 4).withGap(6, 7, 0, 4));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          b;5;4;8                      | upper 4 is below lower 5
          b;0;4;-8                     | the size is negative
          a;0;4;8                      | the id 'a' is used twice
          ;0;4;8                       | the id is empty
          b;0;4                        | size is missing
          b;0;4;1.05E+06               | size '1.05E+06' is not a whole number
          b;0;4;1.5                    | size '1.5' is not a whole number
          b;0;4;1.024                  | size '1.024' could be a fraction
          b;0;4;1,000                  | size '1,000' could be a fraction
          b;0;4;9223372036854775808    | size '9223372036854775808' does not fit
          b;0;4;9223372036854775807    | the sizes and offsets add up to more
          b;0;4;8;24                   | the alignment is not a power of two
          b;0;4;8;4;;6                 | the offset 6 is not a multiple
          b;0;4;8;;;-1                 | the offset is negative
          b;0;4;8;;1 to 2              | the gap '1' is not like
          b;0;4;8;;3-5                 | the gap 3-5 is not a part of the lifetime
          b;0;4;8;;1-2@4:9             | the gap 1-2@4:9 keeps what is not
          b;0;4;8;;0-2 1-3             | the gaps 0-2 and 1-3 overlap
          b;0;4;8;;1-99999999999999999999 | the gap '1-99999999999999999999' does not fit
          b;c;0;4;8;1;1-2;0            | it has 8 cells and the header has 7
          "b;0;4;8                     | lower is missing
          """)
  void aBadRowIsRefusedWithItsLine(String row, String cause) {
    String file = "Title\n\nid;lower;upper;size;alignment;gaps;offset\na;0;1;8\n\n" + row + "\n";
    assertThatThrownBy(() -> read(file))
        .isInstanceOf(FormatException.class)
        .hasMessageStartingWith("line 6: " + cause);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          id,lower,size            | line 1: the header has no column 'upper'
          id,lower,upper,end,size  | line 1: the columns 'upper' and 'end' mean the same
          0,1,2,3                  | no row names the columns id, lower, upper, size
          """)
  void aBadHeaderIsRefused(String header, String cause) {
    assertThatThrownBy(() -> read(header)).hasMessageStartingWith(cause);
  }

  @Test
  void otherFilesAreNotTakenForLifetimes() {
    for (String head :
        List.of("", "Thread,Time,Action,Pointer,Size,Stream\n", ",".repeat(60_000))) {
      assertThat(LifetimesFile.startsWithHeader(head.getBytes(UTF_8))).isFalse();
    }
  }

  @Test
  void onlyTheColumnsInUseAreWritten() throws IOException {
    assertThat(written(BUFFERS, 4096, 0))
        .isEqualTo("id,lower,upper,size,offset\nä,0,3,1048576,4096\nb,2,5,4096,0\n");
  }

  @Test
  void aPlanReadsBackWithItsOffsetsFixed() throws IOException {
    BufferLifetime holed = BufferLifetime.of("a", -9, 9, 8).withGap(-4, -2).withGap(3, 5, 0, 4);
    BufferLifetime aligned = BufferLifetime.of("b", 3, 5, 4).aligned(4);
    String file = written(List.of(holed, aligned), 0, 4);
    assertThat(file).startsWith("id,lower,upper,size,alignment,gaps,offset\n");
    assertThat(read(file)).containsExactly(holed.fixedAt(0), aligned.fixedAt(4));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"=1+1", "+x", "-1+1", "@x", "'=1", "''-x", "'x", "'-5", "a,\"b\"\nc", "#"})
  void anIdStaysTextAndReadsBackTheSame(String id) throws IOException {
    String file = written(List.of(BufferLifetime.of(id, 0, 1, 8)), 0);
    assertThat(file).doesNotContainPattern("\n\"?[-=+@]");
    assertThat(read(file)).extracting(BufferLifetime::id).containsExactly(id);
  }

  @Test
  void aRowOfTotalsIsNotTakenForABuffer() throws IOException {
    assertThatThrownBy(() -> read(CLEAN + "Total,2,8,1052672\n"))
        .hasMessageContainingAll("4", "total of those above");
    assertThat(read(CLEAN + "total,2,8,64\n")).hasSize(3);
  }
}
