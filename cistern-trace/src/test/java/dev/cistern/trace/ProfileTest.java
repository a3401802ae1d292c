package dev.cistern.trace;

import static dev.cistern.trace.Profiles.memory;
import static dev.cistern.trace.Profiles.span;
import static dev.cistern.trace.Snapshots.events;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class ProfileTest {
  private static final String GPU = "\"Device Type\": 1, \"Device Id\": 0";

  @TempDir Path folder;

  private Trace read(String... events) throws Exception {
    return Samples.read(folder, Profiles.of(events));
  }

  @Test
  void eventsAreSortedByTimeAndEqualTimesKeepTheirOrder() throws Exception {
    Trace trace = read(memory(9, 0, -7), memory(9, 0, 3), memory(5, 0, 7), memory(7, 64, 1));
    assertThat(events(trace)).isEqualTo("+0:7 +1:1 -0 +2:3");
    assertThat(Samples.byEvent(trace, trace::time)).containsExactly(0, 2000, 4000, 4000);
    assertThat(Samples.streams(trace)).containsOnly(0);
    assertThat(trace.format()).isEqualTo(Trace.Format.PYTORCH_PROFILE);
  }

  @Test
  void nanosecondsSince1970AreToldApart() throws Exception {
    Trace trace = read(memory("1700000000000000.002", 0, -7), memory("1700000000000000.001", 0, 7));
    assertThat(events(trace)).isEqualTo("+0:7 -0");
    assertThat(trace.inheritedCount()).isZero();
    assertThat(trace.time(1)).hasValue(1);
  }

  @Test
  void aFreeOfAnUnseenAddressWasLiveFromTheStart() throws Exception {
    Trace trace = read(memory(1, 0, 5), memory(2, 900, -2), memory(3, 800, -3), memory(4, 800, -3));
    assertThat(events(trace)).isEqualTo("+0:3 +1:2 +2:5 -1 -0");
    assertThat(trace.inheritedCount()).isEqualTo(2);
  }

  @Test
  void theAllocatorsOwnTotalsGiveWhatIsHeldAndWhatIsUnseen() throws Exception {
    Trace trace =
        read(
            memory(1, 0, 5, GPU + ", \"Total Allocated\": 105, \"Total Reserved\": 200"),
            memory(2, 0, -5, GPU + ", \"Total Allocated\": 100, \"Total Reserved\": 150"));
    assertThat(Samples.byEvent(trace, trace::heldBytes)).containsExactly(200, 150);
    assertThat(trace.unseenLiveBytes()).isEqualTo(100);
    assertThat(trace.peakLiveBytes()).isEqualTo(5);
  }

  @Test
  void theOwnerIsTheOutermostOperatorOnTheSameThread() throws Exception {
    Trace trace =
        read(
            span("cpu_op", "aten::empty", 1, 10, 2),
            span("cpu_op", "aten::linear", 1, 10, 8),
            span("user_annotation", "step", 1, 5, 100),
            span("cpu_op", "elsewhere", 2, 0, 500),
            span("kernel", "gemm", 1, 0, 500),
            span("cpu_op", "autograd::engine::evaluate_function: MmBackward0", 1, 18, 4),
            span("python_function", "<built-in method to of Tensor object at 0x7f00>", 1, 40, 4),
            memory(11, 0, 1),
            memory(15, 8, 1),
            memory(19, 16, 1),
            memory(30, 24, 1),
            memory(41, 32, 1),
            memory(200, 40, 1));
    assertThat(Samples.owners(trace))
        .containsExactly(
            "aten::linear",
            "aten::linear",
            "MmBackward0",
            "step",
            "<built-in method to of Tensor object>",
            "");
    assertThat(trace.stack(0)).containsExactly("aten::empty", "aten::linear", "step");
    assertThat(trace.stack(1)).containsExactly("aten::linear", "step");
    assertThat(trace.stack(2)).hasSize(2).endsWith("step");
  }

  @Test
  void aStackThatIsTooDeepKeepsItsInnerFrames() throws Exception {
    Stream<String> spans =
        IntStream.range(0, 1000).mapToObj(i -> span("cpu_op", "f" + i, 1, i, 9000 - 2L * i));
    Trace trace = read(Stream.concat(spans, Stream.of(memory(2000, 0, 1))).toArray(String[]::new));
    assertThat(trace.stack(0)).hasSize(Limits.MAX_STACK_FRAMES).startsWith("f999", "f998");
    assertThat(trace.owner(0)).isEqualTo("f0");
  }

  @Test
  void devicesAreNamedAndThoseOfSeveralProcessesToldApart() throws Exception {
    String cpu = "\"Device Type\": 0, \"Device Id\": -1";
    Trace trace =
        read(
            memory(1, 0, 5),
            memory(1, 0, 6).replace("\"pid\": 9", "\"pid\": 10"),
            memory(1, 0, 1, cpu),
            memory(2, 0, -1, cpu));
    assertThat(trace.sources()).containsExactly("cuda:0#9", "cuda:0#10", "cpu");
    assertThat(trace.source()).isEqualTo("cpu");
  }

  @Test
  void runningOutOfMemoryIsAnIncident() throws Exception {
    Trace trace =
        read(
            memory(5, 0, 99).replace("[memory]", "[OutOfMemory]"),
            memory(1, 0, 5),
            memory(9, 0, -5));
    assertThat(trace.incidents()).hasToString("[REFUSAL of 99 bytes before event 1]");
  }

  @Test
  void whatTheProfilerFailsToEscapeIsStillRead() throws Exception {
    Trace trace =
        read(
            span("cpu_op", "C:\\Models\tx", 1, 0, 9), memory(1, 0, 5, GPU + ", \"rate\": NaN"), "");
    assertThat(trace.owner(0)).isEqualTo("C:Models x");
  }

  @ParameterizedTest
  @ValueSource(strings = {"UTF-8", "UTF-16LE", "UTF-16BE"})
  void aFileSavedByWindowsGivesTheSameTrace(Charset charset) throws Exception {
    String text = "\uFEFF" + Profiles.of(memory(1, 0, 5), memory(2, 0, -5)).replace("\n", "\r\n");
    assertThat(events(Trace.read(Samples.write(folder, text.getBytes(charset)))))
        .isEqualTo("+0:5 -0");
  }

  @Test
  void aBareListOfEventsIsATrace() throws Exception {
    assertThat(events(Samples.read(folder, " [\n" + memory(1, 0, 5) + "]"))).isEqualTo("+0:5");
  }

  @Test
  void progressRisesToTheSizeOfTheFileAsStored() throws Exception {
    String[] events =
        IntStream.range(0, 30_000).mapToObj(i -> memory(i, i, i)).toArray(String[]::new);
    Path file = Samples.write(folder, Samples.gzip(Profiles.of(events).getBytes(UTF_8)));
    List<Long> heard = new ArrayList<>();
    assertThat(Trace.reader().progress(heard::add).read(file).bufferCount()).isEqualTo(30_000);
    assertThat(heard).isSorted().hasSizeGreaterThan(2).endsWith(Files.size(file));
  }

  static Stream<Arguments> wrongFiles() {
    return Stream.of(
        Arguments.of("{\"a\": 1}", "no list 'traceEvents'"),
        Arguments.of(Profiles.of(span("cpu_op", "a", 1, 1, 1)), "profile_memory=True"),
        Arguments.of(Profiles.of(memory(1, 0, 1).replace("Addr", "A")), "have no 'Addr'"),
        Arguments.of(Profiles.of(memory(1, 0, 1.5)), "line 2 has a 'Bytes' that is not a whole"),
        Arguments.of(Profiles.of(memory(1, 0, "1" + "0".repeat(19))), "not a whole number of 64"),
        Arguments.of(Profiles.of(memory(1, 0, Long.MIN_VALUE)), "overflow 64 bits"),
        Arguments.of(Profiles.of(memory("1e999999999", 0, 1)), "no 'ts'"),
        Arguments.of(Profiles.of(memory("null", 0, 1)), "no 'ts'"),
        Arguments.of(Profiles.of(memory(1, 0, 1, "\"Device Id\": 0")), "no 'Device Type'"),
        Arguments.of(Profiles.of(memory(1, 0, 1)).repeat(2), "more follows the end"),
        Arguments.of(Profiles.of("{oops}"), "damaged at line 2"),
        Arguments.of(Profiles.of("[".repeat(100_000)), "nesting depth"),
        Arguments.of(Profiles.of(span("cpu_op", "x".repeat(2_000_000), 1, 1, 1)), "past a limit"));
  }

  @ParameterizedTest(name = "{1}")
  @MethodSource("wrongFiles")
  void aWrongFileIsRefusedWithItsCause(String text, String cause) {
    assertThatThrownBy(() -> Samples.read(folder, text))
        .isInstanceOf(TraceException.class)
        .hasMessageContaining(cause);
  }
}
