package dev.cistern.trace;

import static dev.cistern.trace.Snapshots.block;
import static dev.cistern.trace.Snapshots.dict;
import static dev.cistern.trace.Snapshots.event;
import static dev.cistern.trace.Snapshots.events;
import static dev.cistern.trace.Snapshots.pickle;
import static dev.cistern.trace.Snapshots.segment;
import static dev.cistern.trace.Snapshots.snapshot;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(30)
class BadFileTest {
  private static final String PROTOCOL_4 = "\200\4";

  @TempDir Path folder;

  private static void assertRefused(Path file, String cause) {
    assertThatThrownBy(() -> Trace.read(file))
        .isInstanceOf(TraceException.class)
        .message()
        .contains(cause)
        .hasLineCount(1);
  }

  private void assertRefused(byte[] contents, String cause) throws IOException {
    assertRefused(Files.write(folder.resolve("bad.pickle"), contents), cause);
  }

  private void assertOpcodesRefused(String opcodes, String cause) throws IOException {
    assertRefused((PROTOCOL_4 + opcodes).getBytes(ISO_8859_1), cause);
  }

  @Test
  void aMissingFileIsNamedOnOneLine() {
    assertRefused(folder.resolve("two\nlines"), "two?lines: there is no such file");
  }

  @Test
  void aDirectoryIsRefused() {
    assertRefused(folder, "it is a directory");
  }

  @Test
  void aPathThatTheSystemRefusesGivesItsReason() throws IOException {
    Path loop = folder.resolve("loop");
    assertRefused(Files.createSymbolicLink(loop, loop), "symbolic link");
  }

  @Test
  void anUnreadableFileIsRefused() throws IOException {
    Path file = Files.createFile(folder.resolve("private"));
    assumeTrue(file.toFile().setReadable(false) && !Files.isReadable(file), "root reads anything");
    assertRefused(file, "permission denied");
  }

  @Test
  void anEmptyFileIsRefused() throws IOException {
    assertRefused(new byte[0], "it is empty");
  }

  @ParameterizedTest
  @ValueSource(strings = {"Dear reader", "id,lower\n", "\211PNG\r\n", "[1, 2]", "cmath\npi\n."})
  void aForeignFileIsRefused(String contents) throws IOException {
    assertRefused(contents.getBytes(ISO_8859_1), "not a PyTorch memory snapshot");
  }

  @Test
  void anArchiveIsToBeUnpacked() throws IOException {
    assertRefused("PK\3\4".getBytes(ISO_8859_1), "zip archive or a workbook");
  }

  @Test
  void aFilePastTheLimitIsRefusedUnread() throws IOException {
    Path sparse = folder.resolve("huge.json");
    try (var file = new RandomAccessFile(sparse.toFile(), "rw")) {
      file.setLength(Limits.MAX_FILE_BYTES + 1);
    }
    assertRefused(sparse, "more than 64 GiB");
  }

  @Test
  void aFileThatUnpacksToFarMoreThanAnyTraceIsRefusedEarly() throws IOException {
    var members = new ByteArrayOutputStream();
    members.writeBytes(Samples.gzip("{".getBytes(ISO_8859_1)));
    byte[] blanks = Samples.gzip(" ".repeat(8 << 20).getBytes(ISO_8859_1));
    for (int member = 0; member < 1000; member++) {
      members.writeBytes(blanks);
    }
    assertRefused(members.toByteArray(), "more than 500 times its size");
  }

  @Test
  void aWrongChecksumIsSeenThoughTheTraceEndsBeforeIt() throws IOException {
    byte[] padded = Arrays.copyOf(pickle(ofEvents(event("alloc", 0, 8))), 1 << 20);
    byte[] packed = Samples.gzip(padded);
    packed[packed.length - 6] ^= 1;
    assertRefused(packed, "gzip stream is damaged");
  }

  @ParameterizedTest
  @ValueSource(chars = {'c', 0x93, 'R', 'b', 'i', 'o', 0x81, 0x92, 0x82, 0x83, 0x84, 'P', 'Q'})
  void everyOpcodeThatMakesAnObjectIsRefused(char opcode) throws IOException {
    assertOpcodesRefused(opcode + "decimal\nDecimal\n.", "Python class or object at byte 2");
  }

  @Test
  void aFalseLengthAllocatesNothing() throws IOException {
    assertOpcodesRefused("X\360\377\377\177abc", "truncated");
    assertOpcodesRefused("X\377\377\377\377abc", "2 GiB or more");
  }

  @ParameterizedTest
  @ValueSource(chars = {'T', 'B', 0x8b, 0x8d, 0x8e, 0x96})
  void otherOpcodesWithALengthAreRefusedUnread(char opcode) throws IOException {
    assertOpcodesRefused(opcode + "\360\377\377\177\0\0\0\0", "opcode 0x");
  }

  @ParameterizedTest
  @ValueSource(strings = {".", "h\7.", "NNa.", "]e.", "NNNs.", "}(Nu.", "\200\11"})
  void opcodesWithoutTheirOperandsAreRefused(String opcodes) throws IOException {
    assertOpcodesRefused(opcodes, "damaged");
  }

  @Test
  void deepNestingOverflowsNoStack() throws IOException {
    String nestedList = "]".repeat(500_000) + "a".repeat(499_999);
    assertOpcodesRefused(nestedList + ".", "no 'segments'");
    assertOpcodesRefused("}" + nestedList + "Ns.", "no 'segments'");
    assertOpcodesRefused("(".repeat(2_000_000), "nested too deeply");
  }

  @Test
  void aListThatContainsItselfIsRefused() throws IOException {
    assertOpcodesRefused("}\214\10segments]\224h\0as.", "segments[0] is not a dict");
  }

  @Test
  void manySmallAppendsTakeLinearTime() throws IOException {
    assertOpcodesRefused("]" + "(Ne".repeat(3_000_000) + ".", "no 'segments'");
  }

  @Test
  void oneListNamedManyTimesCannotMultiplyTheWork() throws IOException {
    var events = Collections.nCopies(50_000, event("snapshot", 0, 0));
    var snapshot = dict("device_traces", Collections.nCopies(50_000, events));
    assertRefused(pickle(snapshot), "more records than the file has bytes");
  }

  static Stream<Arguments> wrongContents() {
    long half = 1L << 62;
    return Stream.of(
        Arguments.of(42, "not a PyTorch memory snapshot"),
        Arguments.of(dict("weights", List.of(1.5)), "not a PyTorch memory snapshot"),
        Arguments.of(snapshot(List.of(), List.of()), "holds no allocation"),
        Arguments.of(dict("segments", "none"), "segments is not a list"),
        Arguments.of(dict("device_traces", List.of(1)), "device_traces[0] is not a list"),
        Arguments.of(ofEvents("alloc"), "device_traces[0][0] is not a dict"),
        Arguments.of(ofEvents(dict("action", 1)), "[0].action is not a string"),
        Arguments.of(ofEvents(dict("action", "alloc", "size", 1)), "[0] has no 'addr'"),
        Arguments.of(ofEvents(event("alloc", 0, 1.5)), "size is not a whole number"),
        Arguments.of(ofEvents(event("alloc", 0, -8)), "size is negative: -8"),
        Arguments.of(ofEvents(event("alloc", 0, BigInteger.TWO.pow(64))), "overflows 64 bits"),
        Arguments.of(ofEvents(event("alloc", 0, half), event("alloc", 8, half)), "overflow 64"),
        Arguments.of(
            List.of(segment(0, 0, block(Long.MAX_VALUE, 1, "inactive"))), "overflows 64 bits"),
        Arguments.of(
            snapshot(List.of(segment(0, 0, block(0, 1, "lost")))),
            "segments[0].blocks[0].state is not a known state"));
  }

  private static Map<String, Object> ofEvents(Object... events) {
    return snapshot(List.of(), List.of(events));
  }

  @ParameterizedTest(name = "{1}")
  @MethodSource("wrongContents")
  void aWrongValueIsNamedWithItsPlace(Object contents, String cause) throws IOException {
    assertRefused(pickle(contents), cause);
  }
}
