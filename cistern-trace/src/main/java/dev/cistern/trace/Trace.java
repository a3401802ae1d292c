package dev.cistern.trace;

import java.nio.file.Path;
import java.util.List;

/// The allocations and frees of one device, in order. Immutable.
///
/// Events are numbered from 0. So are buffers, in the order they are allocated. Each buffer is
/// allocated once and then freed at most once. Those that were live before the recording began come
/// first, in address order.
///
/// ```java
/// Trace trace = Trace.read(Path.of("snapshot.pickle"));
/// for (int event = 0; event < trace.eventCount(); event++) {
///   int buffer = trace.buffer(event);
///   if (trace.isAllocation(event)) {
///     live[buffer] = pool.allocate(trace.byteSize(buffer));
///   } else {
///     live[buffer].close();
///   }
/// }
/// ```
///
/// A number that is out of range throws `IndexOutOfBoundsException`.
public final class Trace {
  /// A buffer's number for its allocation, and the complement of that number for its free.
  private final int[] events;

  private final long[] byteSizes;
  private final long peakLiveBytes;
  private final String device;
  private final List<String> devices;

  Trace(int[] events, long[] byteSizes, long peakLiveBytes, String device, List<String> devices) {
    this.events = events;
    this.byteSizes = byteSizes;
    this.peakLiveBytes = peakLiveBytes;
    this.device = device;
    this.devices = List.copyOf(devices);
  }

  /// Reads a PyTorch CUDA memory snapshot, as `torch.cuda.memory._dump_snapshot` writes it.
  ///
  /// Of several devices it takes the busiest: the one with the most recorded allocations and frees
  /// and, among equals, the highest peak.
  ///
  /// @throws TraceException if the file cannot be read, is not a whole snapshot, holds no
  ///   allocation, or does not fit in the Java heap
  public static Trace read(Path file) throws TraceException {
    return reader().read(file);
  }

  /// Returns a reader that can choose the source and report its progress.
  public static TraceReader reader() {
    return TraceReader.DEFAULT;
  }

  /// Returns the number of allocations and frees.
  public int eventCount() {
    return events.length;
  }

  /// Tells whether an event allocates its buffer. If not, it frees it.
  public boolean isAllocation(int event) {
    return events[event] >= 0;
  }

  /// Returns the buffer that an event allocates or frees.
  public int buffer(int event) {
    return isAllocation(event) ? events[event] : ~events[event];
  }

  /// Returns the number of buffers, which is the number of allocations.
  public int bufferCount() {
    return byteSizes.length;
  }

  /// Returns a buffer's size, as it was requested. It may be 0.
  public long byteSize(int buffer) {
    return byteSizes[buffer];
  }

  /// Returns the highest sum of the sizes of buffers that are live at once.
  public long peakLiveBytes() {
    return peakLiveBytes;
  }

  /// Returns the name of the device that these events are from, such as `cuda:0`.
  public String source() {
    return device;
  }

  /// Returns the names of all the devices that hold a buffer in the file.
  public List<String> sources() {
    return devices;
  }
}
