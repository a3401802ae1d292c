package dev.cistern.trace;

import static dev.cistern.trace.Snapshots.block;
import static dev.cistern.trace.Snapshots.dict;
import static dev.cistern.trace.Snapshots.event;
import static dev.cistern.trace.Snapshots.events;
import static dev.cistern.trace.Snapshots.pickle;
import static dev.cistern.trace.Snapshots.segment;
import static dev.cistern.trace.Snapshots.snapshot;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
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
  void amongEquallyBusyDevicesTheHighestPeakIsTaken() throws Exception {
    Trace trace =
        read(snapshot(List.of(), List.of(event("alloc", 0, 7)), List.of(event("alloc", 0, 8))));
    assertThat(trace.source()).isEqualTo("cuda:1");
  }
}
