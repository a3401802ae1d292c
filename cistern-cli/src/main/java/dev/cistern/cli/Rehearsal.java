package dev.cistern.cli;

import dev.cistern.pool.MemoryPool;
import dev.cistern.trace.Trace;
import java.util.function.Function;
import picocli.CommandLine.Option;

/// Replays that leave the memory untouched, for the commands that want only the pool's figures, and
/// the option that says whose pages and alignment they use.
final class Rehearsal {
  /// @param backendCalls of all passes together
  record Figures(long peakHeldBytes, long backendCalls, long nanos) {}

  @Option(
      names = "--device",
      paramLabel = "D",
      defaultValue = "dry",
      converter = Device.Converter.class,
      description = {
        "The memory to replay on, as for replay. The default is dry, which has a GPU's pages and"
            + " alignment. Give host to size a host pool."
      })
  @SuppressWarnings("NullAway.Init") // picocli sets the default.
  private Device device;

  Device device() {
    return device;
  }

  /// Runs the trace on a new pool, which `observers` is shown first.
  Figures run(
      Trace trace,
      NamedStrategy strategy,
      long limitBytes,
      int passes,
      Function<MemoryPool, Replay.Observer> observers)
      throws Failure {
    try (MemoryPool pool =
            PoolOptions.open(device, "replay", strategy.forTrace().apply(trace), limitBytes);
        Replay replay = new Replay(trace, pool, strategy.largestPooledBytes(), Replay.UNSTAMPED)) {
      Replay.Observer observer = observers.apply(pool);
      long backendCalls = 0;
      long startNanos = System.nanoTime();
      for (int pass = 0; pass < passes; pass++) {
        backendCalls += replay.runPass(observer);
      }
      return new Figures(
          pool.stats().peakHeldBytes(), backendCalls, System.nanoTime() - startNanos);
    }
  }
}
