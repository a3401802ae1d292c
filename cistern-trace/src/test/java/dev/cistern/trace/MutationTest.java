package dev.cistern.trace;

import static dev.cistern.trace.Snapshots.block;
import static dev.cistern.trace.Snapshots.event;
import static dev.cistern.trace.Snapshots.pickle;
import static dev.cistern.trace.Snapshots.segment;
import static dev.cistern.trace.Snapshots.snapshot;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class MutationTest {
  private static final byte[] SNAPSHOT =
      pickle(
          snapshot(
              List.of(
                  segment(0, 0, block(0, 9, "active_allocated"), block(512, 0, "inactive")),
                  segment(1, 4096, block(4096, 70, "active_pending_free"))),
              List.of(
                  event("free_completed", 512, 300),
                  event("alloc", 1L << 40, 70_000),
                  event("free_requested", 1L << 40, 70_000),
                  event("free_completed", 1L << 40, 70_000)),
              List.of(event("alloc", 4096, 70))));

  private static final byte[] PROFILE =
      Profiles.of(
              Profiles.span("cpu_op", "aten::mm", 1, 1, 9),
              Profiles.memory(3.5, 512, 70),
              Profiles.memory(2, 0, -8),
              Profiles.memory(7, 512, -70))
          .getBytes(UTF_8);

  private static final byte[] LIFETIMES =
      """
      id,lower,upper,size,alignment,gaps,offset
      a,0,9,64,8,2-4 5-7@8:16,0
      "b,c",2,4,32,1,,64
      d,9,12,96,32,,0
      """
          .getBytes(UTF_8);

  /// @param isSelfDelimiting whether the file says where it ends, as a table cannot
  @SuppressWarnings("ArrayRecordComponent") // It is never compared.
  record Sample(String name, byte[] whole, boolean isSelfDelimiting, int rounds) {
    @Override
    public String toString() {
      return name;
    }
  }

  static List<Sample> samples() throws IOException {
    return List.of(
        new Sample("snapshot", SNAPSHOT, true, 3000),
        new Sample("profile", PROFILE, true, 2000),
        new Sample("gzipped profile", Samples.gzip(PROFILE), true, 500),
        new Sample("RMM log", RmmLogTest.LOG.getBytes(UTF_8), false, 1000),
        new Sample("lifetimes", LIFETIMES, false, 1000),
        new Sample("recording", JfrRecordingTest.fixture(), true, 150));
  }

  @TempDir Path folder;

  @ParameterizedTest
  @MethodSource("samples")
  void aPrefixIsCalledTruncatedIfTheFormatCanTell(Sample sample) throws IOException {
    int stride = 1 + sample.whole.length / 500;
    // Fewer bytes than a format's mark are no trace at all.
    for (int length = 4; length < sample.whole.length; length += stride) {
      String refusal = refusalOf(Arrays.copyOf(sample.whole, length));
      if (sample.isSelfDelimiting) {
        assertThat(refusal).as("%d bytes", length).contains("truncated");
      }
    }
  }

  @ParameterizedTest
  @MethodSource("samples")
  void aMutatedFileGivesASoundTraceOrOneLine(Sample sample) throws IOException {
    Random random = new Random(1);
    int refused = 0;
    for (int round = 0; round < sample.rounds; round++) {
      refused += refusalOf(mutated(sample.whole, random)).isEmpty() ? 0 : 1;
    }
    assertThat(refused).as("both outcomes were tried").isStrictlyBetween(0, sample.rounds);
  }

  /// Returns an empty string for a file that gives a trace.
  private String refusalOf(byte[] contents) throws IOException {
    try {
      assertSound(Snapshots.read(folder, contents));
      return "";
    } catch (TraceException e) {
      assertThat(e.getMessage()).hasLineCount(1).doesNotContain("Java heap", "Exception");
      return e.getMessage();
    }
  }

  private static byte[] mutated(byte[] whole, Random random) {
    byte[] bytes = whole.clone();
    for (int edits = 1 + random.nextInt(3); edits > 0; edits--) {
      int target = random.nextInt(bytes.length);
      if (random.nextBoolean()) {
        bytes[target] = (byte) random.nextInt(256);
      } else {
        // A run from elsewhere in the file is made of real tokens, and so gets further.
        int source = random.nextInt(bytes.length);
        int length = Math.min(1 + random.nextInt(8), bytes.length - Math.max(source, target));
        System.arraycopy(whole, source, bytes, target, length);
      }
    }
    return bytes;
  }

  private static void assertSound(Trace trace) {
    boolean[] live = new boolean[trace.bufferCount()];
    int allocated = 0;
    long liveBytes = 0;
    long peakLiveBytes = 0;
    for (int event = 0; event < trace.eventCount(); event++) {
      int buffer = trace.buffer(event);
      assertThat(trace.byteSize(buffer)).isNotNegative();
      if (trace.isAllocation(event)) {
        assertThat(buffer).isEqualTo(allocated++);
        liveBytes += trace.byteSize(buffer);
      } else {
        assertThat(live[buffer]).isTrue();
        liveBytes -= trace.byteSize(buffer);
      }
      assertThat(trace.owner(buffer)).doesNotContainPattern("\\p{Cc}");
      assertThat(trace.byteAlignment(buffer)).isPositive();
      assertThat(trace.heldBytes(event).orElse(0)).isNotNegative();
      assertThat(trace.time(event).orElse(0))
          .isGreaterThanOrEqualTo(trace.time(Math.max(0, event - 1)).orElse(0));
      live[buffer] = trace.isAllocation(event);
      peakLiveBytes = Math.max(peakLiveBytes, liveBytes);
    }
    assertThat(allocated).isEqualTo(trace.bufferCount());
    assertThat(trace.peakLiveBytes()).isEqualTo(peakLiveBytes);
  }
}
