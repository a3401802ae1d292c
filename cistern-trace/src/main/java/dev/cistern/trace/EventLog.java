package dev.cistern.trace;

import dev.cistern.plan.Lifetimes;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/// What a file says of one device or pool, row by row, before [Pairing] finds which free belongs to
/// which allocation. Every reader fills these. Not thread-safe.
final class EventLog {
  enum Kind {
    ALLOCATE,
    FREE,
    /// The buffer was live before the recording began.
    INHERIT,
    /// Only figures: what was held, or live.
    READING,
    INCIDENT
  }

  /// What an allocation and its free have in common.
  enum Key {
    ADDRESS,
    NUMBER
  }

  /// An incident before its place among the events is known.
  record Mishap(Incident.Kind kind, long byteSize, String detail) {}

  @FunctionalInterface
  interface Order {
    int[] rows() throws FormatException;
  }

  private static final Kind[] KINDS = Kind.values();

  /// Tells logs of the same name apart.
  final String qualifier;

  final String name;
  final Sites sites;
  final List<String> notes = new ArrayList<>();

  /// What the events were made from, if the file was a table of lifetimes.
  @Nullable Lifetimes table;

  // A column that may be unknown holds its value plus 1, so that a format without it stores
  // nothing.
  private final Column kinds = new Column();
  private final Column keysPlus1 = new Column();
  private final Column addressesPlus1;
  private final Column heldBytesPlus1 = new Column();
  private final Column liveBytesPlus1 = new Column();
  final Column byteSizes = new Column();
  final Column byteAlignments = new Column();
  final Column times = new Column();
  final Column siteNumbers = new Column();
  final Column streams = new Column();
  final Map<Integer, Mishap> mishapsByRow = new HashMap<>();

  private final Map<Long, Integer> streamsByHandle = new HashMap<>();
  private int rowCount;
  private int eventCount;
  private boolean hasBuffers;

  /// Whether [#times] is filled.
  boolean isTimed = true;

  OptionalLong limitBytes = OptionalLong.empty();

  /// Gives the rows in the order in which they happened. It is run only for a log that is taken.
  Order order = this::rows;

  EventLog(String name, String qualifier, Key key, Sites sites) {
    this.name = Limits.name(name);
    this.qualifier = Limits.name(qualifier);
    this.sites = sites;
    addressesPlus1 = key == Key.ADDRESS ? keysPlus1 : new Column();
  }

  /// Adds a row, and returns its number for the other columns.
  @SuppressWarnings("EnumOrdinal") // The number never leaves this object.
  int add(Kind kind, long key, long byteSize, long time) throws FormatException {
    if (rowCount >= Limits.EVENTS) {
      throw Limits.exceeded(Limits.EVENTS, "events of one device or pool");
    }
    if (kind == Kind.ALLOCATE || kind == Kind.FREE) {
      eventCount++;
    }
    kinds.set(rowCount, kind.ordinal());
    keysPlus1.set(rowCount, key + 1);
    byteSizes.set(rowCount, byteSize);
    times.set(rowCount, time);
    hasBuffers |= isOfBuffer(rowCount);
    return rowCount++;
  }

  void addIncident(Mishap mishap, long time) throws FormatException {
    mishapsByRow.put(add(Kind.INCIDENT, 0, 0, time), mishap);
  }

  /// Numbers streams from 1, in the order in which they appear.
  void setStream(int row, long handle) {
    streams.set(row, streamsByHandle.computeIfAbsent(handle, _ -> streamsByHandle.size() + 1));
  }

  void setAddress(int row, long address) {
    addressesPlus1.set(row, address + 1);
  }

  /// Says what the recorded allocator held from its backend after a row.
  void setHeldBytes(int row, long bytes) {
    heldBytesPlus1.set(row, bytes + 1);
  }

  /// Says what the recorded allocator counted as live after a row.
  void setLiveBytes(int row, long bytes) {
    liveBytesPlus1.set(row, bytes + 1);
  }

  OptionalLong address(int row) {
    return known(addressesPlus1, row);
  }

  OptionalLong heldBytes(int row) {
    return known(heldBytesPlus1, row);
  }

  OptionalLong liveBytes(int row) {
    return known(liveBytesPlus1, row);
  }

  Kind kind(int row) {
    return KINDS[(int) kinds.get(row)];
  }

  /// Tells whether a row shows that a buffer exists. A free of no bytes does not.
  boolean isOfBuffer(int row) {
    return switch (kind(row)) {
      case ALLOCATE, INHERIT -> true;
      case FREE -> byteSizes.get(row) > 0;
      case READING, INCIDENT -> false;
    };
  }

  long key(int row) {
    return keysPlus1.get(row) - 1;
  }

  int[] rows() {
    return IntStream.range(0, rowCount).toArray();
  }

  int[] rowsByTime() {
    return Column.sorted(rows(), times::get);
  }

  /// Counts the allocations and frees that were recorded.
  int eventCount() {
    return eventCount;
  }

  boolean hasBuffers() {
    return hasBuffers;
  }

  private static OptionalLong known(Column valuesPlus1, int row) {
    long value = valuesPlus1.get(row);
    return value == 0 ? OptionalLong.empty() : OptionalLong.of(value - 1);
  }
}
