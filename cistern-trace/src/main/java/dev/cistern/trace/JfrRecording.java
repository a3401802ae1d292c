package dev.cistern.trace;

import static java.util.Objects.requireNonNullElse;

import dev.cistern.trace.EventLog.Kind;
import dev.cistern.trace.EventLog.Mishap;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.OptionalLong;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.LongConsumer;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;

/// Reads Cistern's events from a Flight Recorder file, and passes over all others.
final class JfrRecording {
  private static final int EVENTS_PER_REPORT = 4096;

  /// A refusal's message names its largest owners, and is longer than a name may be.
  private static final int MESSAGE_CHARS = 2000;

  /// The id in an event of a budget.
  private static final long NO_POOL = 0;

  /// A spill store or a budget belongs to no one pool, so every pool is shown its incidents.
  private record Shared(Mishap mishap, long nanos) {}

  private final class Pool {
    final EventLog log;
    final Column sequences = new Column();
    long limitNanos = Long.MIN_VALUE;

    Pool(String name, long id) {
      log = new EventLog(name, Long.toString(id), EventLog.Key.NUMBER, sites);
      log.order = this::order;
    }

    /// Only allocations and frees have a sequence. It orders them in the places that time gives
    /// them among the other rows.
    private int[] order() throws FormatException {
      for (Shared incident : shared) {
        log.addIncident(incident.mishap, incident.nanos);
      }
      int[] rows = log.rowsByTime();
      int[] inSequence =
          Column.sorted(Arrays.stream(rows).filter(this::hasSequence).toArray(), sequences::get);
      for (int place = 0, next = 0; place < rows.length; place++) {
        if (hasSequence(rows[place])) {
          rows[place] = inSequence[next++];
        }
      }
      return rows;
    }

    private boolean hasSequence(int row) {
      return log.kind(row) == Kind.ALLOCATE || log.kind(row) == Kind.FREE;
    }
  }

  private final Sites sites = new Sites();
  private final JfrStacks stacks = new JfrStacks(sites);
  private final SortedMap<Long, Pool> poolsById = new TreeMap<>();
  private final List<Shared> shared = new ArrayList<>();
  private final Map<String, String> details = new HashMap<>();

  private JfrRecording() {}

  static Sources read(Path file, LongConsumer progress) throws IOException {
    long fileBytes = Files.size(file);
    double bytesPerEvent = (double) fileBytes / JfrFraming.check(file);
    JfrRecording reader = new JfrRecording();
    try (RecordingFile recording = new RecordingFile(file)) {
      for (long count = 1; recording.hasMoreEvents(); count++) {
        reader.take(recording.readEvent());
        if (count % EVENTS_PER_REPORT == 0) {
          progress.accept((long) (count * bytesPerEvent));
        }
      }
    } catch (FormatException e) {
      throw e;
    } catch (IOException | RuntimeException | InternalError | StackOverflowError e) {
      // The parser trusts the file, so damage shows as whatever it then trips over.
      throw new FormatException("the recording is damaged, or from a newer JDK", e);
    }
    progress.accept(fileBytes);
    return new Sources(
        Trace.Format.JFR_RECORDING,
        reader.poolsById.values().stream().map(pool -> pool.log).toList(),
        "the events for each buffer are off by default, so record with"
            + " -XX:StartFlightRecording:filename=run.jfr,"
            + "+dev.cistern.Allocate#enabled=true,+dev.cistern.Free#enabled=true");
  }

  private void take(RecordedEvent event) throws FormatException {
    switch (event.getEventType().getName()) {
      case "dev.cistern.Allocate" -> allocate(event);
      case "dev.cistern.Free" -> {
        // A buffer from before the recording has no number, and gets one that no other has.
        long buffer = event.getLong("buffer");
        add(event, Kind.FREE, buffer == 0 ? -event.getLong("sequence") : buffer);
      }
      case "dev.cistern.Commit", "dev.cistern.Release" -> reading(event);
      case "dev.cistern.Statistics" -> statistics(event);
      case "dev.cistern.Refusal" -> incident(event, Incident.Kind.REFUSAL, text(event, "message"));
      case "dev.cistern.Wait" ->
          incident(
              event,
              Incident.Kind.WAIT,
              String.format(Locale.ROOT, "%,.1f ms", event.getDuration().toNanos() / 1e6));
      case "dev.cistern.Spill" -> move(event, Incident.Kind.SPILL);
      case "dev.cistern.Restore" -> move(event, Incident.Kind.RESTORE);
      default -> {}
    }
  }

  private void allocate(RecordedEvent event) throws FormatException {
    EventLog log = pool(event).log;
    int row = add(event, Kind.ALLOCATE, event.getLong("sequence"));
    log.byteAlignments.set(row, natural(event, "byteAlignment"));
    if (event.getLong("address") != 0) {
      log.setAddress(row, event.getLong("address"));
    }
  }

  private int add(RecordedEvent event, Kind kind, long buffer) throws FormatException {
    Pool pool = pool(event);
    int row = pool.log.add(kind, buffer, natural(event, "byteSize"), nanos(event));
    pool.sequences.set(row, event.getLong("sequence"));
    if (event.getLong("queue") != 0) {
      pool.log.setStream(row, event.getLong("queue"));
    }
    // The pool's own name is what a buffer has when nobody gave it one.
    String owner = text(event, "owner");
    pool.log.siteNumbers.set(
        row,
        stacks.site(
            owner.equals(text(event, "pool")) ? "" : owner,
            kind == Kind.ALLOCATE ? event.getStackTrace() : null));
    return row;
  }

  private int reading(RecordedEvent event) throws FormatException {
    EventLog log = pool(event).log;
    int row = log.add(Kind.READING, 0, 0, nanos(event));
    log.setHeldBytes(row, natural(event, "heldBytes"));
    return row;
  }

  private void statistics(RecordedEvent event) throws FormatException {
    Pool pool = pool(event);
    pool.log.setLiveBytes(reading(event), natural(event, "liveBytes"));
    if (nanos(event) >= pool.limitNanos) {
      pool.limitNanos = nanos(event);
      long bytes = natural(event, "limitBytes");
      pool.log.limitBytes = bytes == Long.MAX_VALUE ? OptionalLong.empty() : OptionalLong.of(bytes);
    }
  }

  private void incident(RecordedEvent event, Incident.Kind kind, String detail)
      throws FormatException {
    if (event.getLong("poolId") == NO_POOL) {
      shared.add(new Shared(mishap(event, kind, detail), nanos(event)));
    } else {
      pool(event).log.addIncident(mishap(event, kind, detail), nanos(event));
    }
  }

  private void move(RecordedEvent event, Incident.Kind kind) throws FormatException {
    String detail = text(event, "store") + ": " + text(event, "from") + " to " + text(event, "to");
    shared.add(new Shared(mishap(event, kind, detail), nanos(event)));
  }

  private Mishap mishap(RecordedEvent event, Incident.Kind kind, String detail)
      throws FormatException {
    return new Mishap(
        kind,
        natural(event, "byteSize"),
        details.computeIfAbsent(detail, text -> Limits.line(text, MESSAGE_CHARS)));
  }

  private Pool pool(RecordedEvent event) throws FormatException {
    Sources.check(poolsById.size());
    return poolsById.computeIfAbsent(
        event.getLong("poolId"), id -> new Pool(text(event, "pool"), id));
  }

  private static String text(RecordedEvent event, String field) {
    return requireNonNullElse(event.getString(field), "");
  }

  private static long natural(RecordedEvent event, String field) throws FormatException {
    long value = event.getLong(field);
    if (value < 0) {
      throw new FormatException(
          "a %s event has a negative %s".formatted(event.getEventType().getName(), field));
    }
    return value;
  }

  private static long nanos(RecordedEvent event) {
    return Instant.EPOCH.until(event.getEndTime(), ChronoUnit.NANOS);
  }
}
