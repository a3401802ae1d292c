package dev.cistern.cli.report;

import dev.cistern.cli.output.Results;
import dev.cistern.cli.replay.Replay;
import dev.cistern.cli.replay.ReplayStreams;
import dev.cistern.cli.replay.TraceOptions;
import dev.cistern.trace.Incident;
import dev.cistern.trace.Trace;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.OptionalLong;
import java.util.function.IntFunction;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/// The data that the page embeds: columns by event and by buffer, and tables of names. The format
/// is private to the page, whose `model.js` reads it.
final class ReportData {
  /// Narrower gaps between recorded or replayed addresses are padding, and are drawn.
  private static final long MAX_GAP_BYTES = 4096;

  /// Gives each distinct value an index, in order of first use.
  private static final class Interner<T> {
    private final Map<T, Integer> indices = new LinkedHashMap<>();

    int intern(T value) {
      return indices.computeIfAbsent(value, _ -> indices.size());
    }

    List<T> values() {
      return List.copyOf(indices.keySet());
    }
  }

  private final Trace trace;
  private final String fileName;
  private final int[] uppers;
  private final List<String> notes;
  private final List<Map<String, @Nullable Object>> layouts = new ArrayList<>();

  ReportData(Trace trace, String fileName) {
    this.trace = trace;
    this.fileName = fileName;
    notes = new ArrayList<>(TraceOptions.notesOn(trace));
    uppers = new int[trace.bufferCount()];
    Arrays.fill(uppers, trace.eventCount());
    events().filter(e -> !trace.isAllocation(e)).forEach(e -> uppers[trace.buffer(e)] = e);
    if (trace.format() == Trace.Format.LIFETIMES) {
      // A plan's holes are its cost, so the map keeps them. A gap wider than the peak of live bytes
      // suggests that the offsets are really addresses, and is left out.
      addLayout("plan", "Plan", null, trace::address, trace.peakLiveBytes());
    } else {
      long[] heldBytes = events().mapToLong(event -> trace.heldBytes(event).orElse(-1)).toArray();
      boolean isKnown = Arrays.stream(heldBytes).anyMatch(bytes -> bytes >= 0);
      addLayout(
          "recorded", "As recorded", isKnown ? heldBytes : null, trace::address, MAX_GAP_BYTES);
    }
  }

  void addReplay(String label, long[] heldBytes, IntToLongFunction addresses) {
    addLayout(
        "replay",
        "Replayed: " + label,
        heldBytes,
        id -> OptionalLong.of(addresses.applyAsLong(id)),
        MAX_GAP_BYTES);
  }

  void addNote(String note) {
    notes.add(note);
  }

  Results describe(Results results) {
    int[] neverFreed = buffers().filter(id -> uppers[id] == trace.eventCount()).toArray();
    long bytes = Arrays.stream(neverFreed).mapToLong(trace::byteSize).sum();
    return results
        .text("source", "Source", trace.source())
        .count("allocations", "Allocations", trace.bufferCount())
        .bytes("peakLiveBytes", "Peak live", trace.peakLiveBytes())
        .value("unseenLiveBytes", trace.unseenLiveBytes())
        .count("neverFreedBuffers", "Buffers never freed", neverFreed.length)
        .bytes("neverFreedBytes", "Their size", bytes);
  }

  Map<String, @Nullable Object> values() {
    Map<String, @Nullable Object> values = new LinkedHashMap<>();
    values.put("file", fileName);
    values.put("format", trace.format().name());
    values.put("source", trace.source());
    values.put("sourceCount", trace.sources().size());
    values.put("notes", notes);
    values.put("limit", trace.limitBytes().isPresent() ? trace.limitBytes().getAsLong() : null);
    values.put("unseen", trace.unseenLiveBytes());
    values.put("eventCount", trace.eventCount());
    values.put("inherited", trace.inheritedCount());
    values.put(
        "times",
        trace.time(0).isEmpty()
            ? null
            : events().mapToLong(e -> trace.time(e).orElseThrow()).toArray());
    int[] lowers = events().filter(trace::isAllocation).toArray();
    values.put("lowers", lowers);
    values.put("uppers", uppers);
    values.put("sizes", buffers().mapToLong(trace::byteSize).toArray());
    values.put(
        "streams",
        ReplayStreams.countIn(trace) > 1
            ? Arrays.stream(lowers).map(trace::stream).toArray()
            : null);
    putSites(values);
    putIncidents(values);
    values.put("layouts", layouts);
    return values;
  }

  private void putSites(Map<String, @Nullable Object> values) {
    Interner<String> owners = new Interner<>();
    Interner<List<String>> stacks = new Interner<>();
    Interner<String> frames = new Interner<>();
    values.put("ownerOf", buffers().map(id -> owners.intern(Replay.owner(trace, id))).toArray());
    values.put("stackOf", buffers().map(id -> stacks.intern(trace.stack(id))).toArray());
    values.put(
        "ownerless",
        buffers()
            .filter(id -> trace.owner(id).isEmpty())
            .map(id -> owners.intern(Replay.owner(trace, id)))
            .distinct()
            .toArray());
    values.put("owners", owners.values());
    values.put(
        "stacks",
        stacks.values().stream()
            .map(stack -> stack.stream().mapToInt(frames::intern).toArray())
            .toList());
    values.put("frames", frames.values());
  }

  private void putIncidents(Map<String, @Nullable Object> values) {
    Interner<String> details = new Interner<>();
    List<List<Object>> rows = new ArrayList<>();
    for (Incident incident : trace.incidents()) {
      String kind = incident.kind().name().toLowerCase(Locale.ROOT);
      rows.add(
          List.of(kind, incident.event(), incident.byteSize(), details.intern(incident.detail())));
    }
    values.put("incidents", rows);
    values.put("details", details.values());
  }

  private void addLayout(
      String kind,
      String label,
      long @Nullable [] heldBytes,
      IntFunction<OptionalLong> addresses,
      long maxGapBytes) {
    AddressAxis axis = AddressAxis.of(trace, addresses, maxGapBytes);
    Map<String, @Nullable Object> layout = new LinkedHashMap<>();
    layout.put("kind", kind);
    layout.put("label", label);
    layout.put("held", heldBytes == null ? null : changes(heldBytes));
    layout.put("positions", axis.extent() == 0 ? null : axis.positions());
    layout.put("starts", axis.starts());
    layout.put("addresses", axis.addresses());
    layout.put("extent", axis.extent());
    layouts.add(layout);
  }

  /// Returns `[event, bytes]` for each event at which the bytes change.
  private List<long[]> changes(long[] bytes) {
    return events()
        .filter(event -> event == 0 || bytes[event] != bytes[event - 1])
        .mapToObj(event -> new long[] {event, bytes[event]})
        .toList();
  }

  private IntStream events() {
    return IntStream.range(0, trace.eventCount());
  }

  private IntStream buffers() {
    return IntStream.range(0, trace.bufferCount());
  }
}
