package dev.cistern.cli.replay;

import dev.cistern.Allocator;
import dev.cistern.spi.DeviceQueue;
import dev.cistern.spi.Fence;
import dev.cistern.trace.Trace;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.stream.IntStream;

/// Simulates a trace's streams during one pass, on any device. Not thread-safe, which is enough
/// because the pool calls a queue only on a thread that is calling the pool.
///
/// No trace format records how far the device had got. So each stream is assumed to run a fixed
/// number of events behind the trace, and to catch up when the pool waits for it. That makes every
/// run the same.
public final class ReplayStreams implements AutoCloseable {
  /// Long enough that a neighbouring event on another stream never gets the memory, and short
  /// enough that host memory, which waits for every fence, is still reused.
  static final int LAG_EVENTS = 64;

  private final class Stream implements DeviceQueue {
    /// The work up to this event is done, however recent it is.
    private long awaitedEvent = -1;

    private long lastEvent = -1;

    @Override
    public Fence fence() {
      long recordedEvent = lastEvent;
      return new Fence() {
        @Override
        public boolean isReached() {
          return recordedEvent <= Math.max(awaitedEvent, event - LAG_EVENTS);
        }

        @Override
        public void await() {
          awaitedEvent = Math.max(awaitedEvent, recordedEvent);
        }
      };
    }
  }

  private final Allocator allocator;
  private final Map<Integer, Stream> streams = new LinkedHashMap<>();
  private final Map<Integer, Allocator> views = new LinkedHashMap<>();
  private long event;

  ReplayStreams(Allocator allocator) {
    this.allocator = allocator;
  }

  /// Counts the trace's streams. Events on no stream count as one more stream.
  public static int countIn(Trace trace) {
    return (int) IntStream.range(0, trace.eventCount()).map(trace::stream).distinct().count();
  }

  /// Moves the simulation to `event`, and records it as the latest work on `stream`.
  void advanceTo(int event, int stream) {
    this.event = event;
    if (stream != 0) {
      stream(stream).lastEvent = event;
    }
  }

  DeviceQueue queue(int stream) {
    return stream(stream);
  }

  private Stream stream(int number) {
    return streams.computeIfAbsent(number, _ -> new Stream());
  }

  /// Returns the view that allocates on a stream, or the allocator itself for 0.
  Allocator on(int stream) {
    return stream == 0
        ? allocator
        : views.computeIfAbsent(stream, _ -> allocator.on(queue(stream)));
  }

  /// Lets every stream finish, so that nothing stays pending.
  @Override
  public void close() {
    streams.values().forEach(stream -> stream.awaitedEvent = Long.MAX_VALUE);
    streams.keySet().forEach(stream -> on(stream).close());
  }
}
