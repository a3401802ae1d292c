package dev.cistern.benchmarks.workloads;

import dev.cistern.benchmarks.contenders.Slots;
import dev.cistern.trace.Trace;
import dev.cistern.trace.TraceException;
import java.nio.file.Path;
import java.util.BitSet;
import java.util.stream.IntStream;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/// Runs a recorded trace, writing one byte of each buffer, and frees what it leaves live. One
/// operation is one event: an allocation or a free.
@State(Scope.Thread)
@SuppressWarnings("NullAway.Init") // JMH sets the parameters, and then calls the setup.
public class Replay {
  @Param("snapshot.pickle")
  public String file;

  /// Every size is divided by this, to fit the machine.
  @Param("1")
  public int divisor;

  /// A buffer's number for its allocation, and the complement of that number for its free.
  private int[] events;

  private int[] byteSizes;
  private Slots slots;

  /// Returns the number of operations in one pass.
  public static int eventsPerPass(Trace trace) {
    return 2 * trace.bufferCount();
  }

  @Setup
  public void start(SharedContender sharedContender) throws TraceException {
    Trace trace = Trace.read(Path.of(file));
    slots = sharedContender.attach().slots(trace.bufferCount());
    // An empty buffer gets one byte, so that there is one to write.
    byteSizes =
        IntStream.range(0, trace.bufferCount())
            .map(buffer -> Math.toIntExact(Math.max(1, trace.byteSize(buffer) / divisor)))
            .toArray();
    events = new int[eventsPerPass(trace)];
    BitSet live = new BitSet();
    int event = 0;
    for (; event < trace.eventCount(); event++) {
      int buffer = trace.buffer(event);
      events[event] = trace.isAllocation(event) ? buffer : ~buffer;
      live.flip(buffer);
    }
    for (int buffer : live.stream().toArray()) {
      events[event++] = ~buffer;
    }
  }

  @Benchmark
  public void run() {
    for (int event : events) {
      if (event >= 0) {
        slots.allocate(event, byteSizes[event]);
      } else {
        slots.free(~event);
      }
    }
  }
}
