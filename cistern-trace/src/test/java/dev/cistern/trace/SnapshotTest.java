package dev.cistern.trace;

import static dev.cistern.trace.Snapshots.block;
import static dev.cistern.trace.Snapshots.dict;
import static dev.cistern.trace.Snapshots.event;
import static dev.cistern.trace.Snapshots.events;
import static dev.cistern.trace.Snapshots.pickle;
import static dev.cistern.trace.Snapshots.segment;
import static dev.cistern.trace.Snapshots.snapshot;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SnapshotTest {
  @TempDir Path folder;

  private Trace read(Object snapshot) throws Exception {
    return Snapshots.read(folder, pickle(snapshot));
  }

  private Trace readEvents(Object... events) throws Exception {
    return read(snapshot(List.of(), List.of(events)));
  }

  @Test
  void aFreeCountsOnceWhenItCompletes() throws Exception {
    Trace trace =
        readEvents(
            event("alloc", 0, 100),
            event("free_requested", 0, 100),
            event("alloc", 512, 30),
            event("free_completed", 0, 100),
            event("alloc", 0, 7));
    assertThat(events(trace)).isEqualTo("+0:100 +1:30 -0 +2:7");
    assertThat(trace.bufferCount()).isEqualTo(3);
    assertThat(trace.peakLiveBytes()).isEqualTo(130);
  }

  @Test
  void aRequestedFreeCountsIfTheBlockIsGoneAndNoCompletionWasLogged() throws Exception {
    Trace trace =
        readEvents(event("alloc", 0, 9), event("free_requested", 0, 9), event("alloc", 512, 5));
    assertThat(events(trace)).isEqualTo("+0:9 -0 +1:5");
  }

  @Test
  void aBlockWhoseFreeIsStillPendingStaysLive() throws Exception {
    var segments = List.of(segment(0, 0, block(0, 9, "active_pending_free")));
    var events = List.of(event("alloc", 0, 9), event("free_requested", 0, 9));
    assertThat(events(read(snapshot(segments, events)))).isEqualTo("+0:9");
  }

  @Test
  void blocksLiveBeforeTheRecordingComeFirstInAddressOrder() throws Exception {
    var segments =
        List.of(
            segment(0, 4096, block(4096, 3, "active_allocated"), block(4608, 8, "inactive")),
            segment(0, 0, block(0, 1, "active_allocated"), block(512, 40, "active_allocated")));
    var events = List.of(event("free_completed", 512, 2), event("alloc", 512, 40));
    assertThat(events(read(snapshot(segments, events)))).isEqualTo("+0:1 +1:2 +2:3 -1 +3:40");
  }

  @Test
  void anAddressGivenOutAgainEndsItsLastBuffer() throws Exception {
    assertThat(events(readEvents(event("alloc", 0, 9), event("alloc", 0, 5))))
        .isEqualTo("+0:9 -0 +1:5");
  }

  @Test
  void aRepeatedFreeChangesNothing() throws Exception {
    var free = event("free_completed", 0, 9);
    assertThat(events(readEvents(event("alloc", 0, 9), free, free))).isEqualTo("+0:9 -0");
  }

  @Test
  void actionsOfPyTorchsOwnCacheAreSkipped() throws Exception {
    Trace trace =
        readEvents(
            event("segment_alloc", 0, 2048),
            event("segment_map", 0, 2048),
            event("alloc", 0, 9),
            dict("action", "oom", "size", 1L << 40, "device_free", 0),
            event("snapshot", 0, 0),
            event("segment_unmap", 0, 2048),
            event("segment_free", 0, 2048));
    assertThat(events(trace)).isEqualTo("+0:9");
  }

  @Test
  void sizesMayBeZeroOrBeyondThirtyTwoBits() throws Exception {
    Trace trace = readEvents(event("alloc", 0, 0), event("alloc", 1L << 46, 9L << 30));
    assertThat(events(trace)).isEqualTo("+0:0 +1:9663676416");
  }

  @Test
  void olderBlocksTakeTheirAddressFromTheSegmentAndTheirSizeFromHistory() throws Exception {
    var history = List.of(dict("addr", 512, "real_size", 70));
    var segment =
        segment(
            0,
            0,
            dict("size", 512, "state", "inactive", "history", history),
            dict("size", 512, "state", "active_allocated", "history", history),
            dict("size", 1024, "state", "active_allocated"),
            dict("size", 512, "state", "active_allocated", "requested_size", 5));
    Trace trace = read(snapshot(List.of(segment), List.of(event("alloc", 2048, 5))));
    assertThat(events(trace)).isEqualTo("+0:70 +1:1024 +2:5");
  }

  @Test
  void segmentsWithoutEventsAreATrace() throws Exception {
    var segments = List.of(segment(0, 0, block(0, 9, "active_allocated")));
    assertThat(events(read(segments))).isEqualTo("+0:9");
    assertThat(events(read(dict("segments", segments)))).isEqualTo("+0:9");
  }

  @Test
  void theDeviceWithTheMostEventsIsTaken() throws Exception {
    var idle = segment(0, 0, block(0, 400, "active_allocated"), block(512, 9, "active_allocated"));
    Trace trace =
        read(snapshot(List.of(idle), List.of(), List.of(), List.of(event("alloc", 0, 7))));
    assertThat(events(trace)).isEqualTo("+0:7");
    assertThat(trace.source()).isEqualTo("cuda:2");
    assertThat(trace.sources()).containsExactly("cuda:0", "cuda:2");
  }

  @Test
  void anotherDeviceCanBeChosenAndAnAbsentOneIsNamed() throws Exception {
    var busy = List.of(event("alloc", 0, 7), event("alloc", 512, 1));
    Path file =
        Samples.write(folder, pickle(snapshot(List.of(), busy, List.of(event("alloc", 0, 8)))));
    assertThat(events(Trace.reader().source("cuda:1").read(file))).isEqualTo("+0:8");
    assertThatThrownBy(() -> Trace.reader().source("cuda:5").read(file))
        .hasMessageContaining("no source 'cuda:5', only cuda:0, cuda:1");
  }

  private Trace allocatedIn(String... filesAndNames) throws Exception {
    List<Object> frames = new ArrayList<>();
    for (int i = 0; i < filesAndNames.length; i += 2) {
      frames.add(dict("filename", filesAndNames[i], "line", 7, "name", filesAndNames[i + 1]));
    }
    return readEvents(dict("action", "alloc", "addr", 0, "size", 1, "frames", frames));
  }

  @Test
  void theOwnerIsTheInnermostLineOfPythonOutsidePyTorch() throws Exception {
    Trace trace =
        allocatedIn(
            "??",
            "torch::unwind::unwind()",
            "??",
            "at::_ops::mm::call(at::Tensor const&)",
            "??",
            "_PyEval_EvalFrameDefault",
            "/lib/torch/nn/linear.py",
            "forward",
            "/tmp/cache/c" + "a".repeat(51) + ".py",
            "call",
            "C:\\mytorch\\model.py",
            "attend",
            "<stdin>",
            "<module>");
    assertThat(trace.owner(0)).isEqualTo("attend (model.py:7)");
    assertThat(trace.stack(0))
        .hasSize(5)
        .startsWith("aten::mm", "forward (/lib/torch/nn/linear.py:7)")
        .endsWith("<module> (<stdin>:7)");
  }

  @Test
  void withoutPythonTheOwnerIsTheAutogradNode() throws Exception {
    Trace trace =
        allocatedIn(
            "", "c10::cuda::CUDACachingAllocator::allocate(unsigned long)",
            "", "at::_ops::mm::call(at::Tensor const&)",
            "", "torch::autograd::generated::MmBackward0::apply(std::vector<at::Tensor>&&)",
            "", "train_step()");
    assertThat(trace.owner(0)).isEqualTo("MmBackward0");
    assertThat(trace.stack(0)).containsExactly("aten::mm", "MmBackward0", "train_step()");
  }

  @Test
  void aNameBecomesOneShortLine() throws Exception {
    Trace trace = allocatedIn("a.py", "two\nlines\33[2J" + "x".repeat(5000));
    assertThat(trace.owner(0)).startsWith("two lines [2Jxx").hasSizeLessThan(310);
  }

  @Test
  void aBlockFromBeforeTheRecordingKeepsItsFramesButNotThoseOfItsFree() throws Exception {
    var frames = List.of(dict("filename", "a.py", "line", 3, "name", "load"));
    var kept = block(0, 9, "active_allocated");
    kept.put("frames", frames);
    var free = dict("action", "free_completed", "addr", 512, "size", 1, "frames", frames);
    Trace trace = read(snapshot(List.of(segment(0, 0, kept)), List.of(free)));
    assertThat(trace.inheritedCount()).isEqualTo(2);
    assertThat(Samples.owners(trace)).containsExactly("load (a.py:3)", "");
  }

  @Test
  void streamsTimesHeldBytesAndRefusalsAreCarried() throws Exception {
    var segment = segment(0, 0, block(0, 9, "active_allocated"));
    segment.put("total_size", 1000);
    var events =
        List.of(
            dict("action", "alloc", "addr", 0, "size", 9, "stream", 0, "time_us", 50),
            dict("action", "segment_alloc", "addr", 4096, "size", 300, "time_us", 51),
            dict("action", "alloc", "addr", 4096, "size", 5, "stream", 1L << 40, "time_us", 52),
            dict("action", "oom", "size", 777, "time_us", 53),
            dict(
                "action",
                "free_completed",
                "addr",
                4096,
                "size",
                5,
                "stream",
                1L << 40,
                "time_us",
                60),
            dict("action", "segment_free", "addr", 4096, "size", 300, "time_us", 61));
    Trace trace = read(snapshot(List.of(segment), events));
    assertThat(Samples.streams(trace)).containsExactly(1, 2, 2);
    assertThat(Samples.byEvent(trace, trace::time)).containsExactly(0, 2000, 10_000);
    assertThat(Samples.byEvent(trace, trace::heldBytes)).containsExactly(1000, 1300, 1300);
    assertThat(trace.address(1)).hasValue(4096);
    assertThat(trace.incidents()).hasToString("[REFUSAL of 777 bytes before event 2]");
  }

  @Test
  void amongEquallyBusyDevicesTheHighestPeakIsTaken() throws Exception {
    Trace trace =
        read(snapshot(List.of(), List.of(event("alloc", 0, 7)), List.of(event("alloc", 0, 8))));
    assertThat(trace.source()).isEqualTo("cuda:1");
  }
}
