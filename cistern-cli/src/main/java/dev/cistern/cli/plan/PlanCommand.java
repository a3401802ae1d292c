package dev.cistern.cli.plan;

import dev.cistern.cli.output.Durations;
import dev.cistern.cli.output.Failure;
import dev.cistern.cli.output.OutputFile;
import dev.cistern.cli.output.Progress;
import dev.cistern.cli.output.Results;
import dev.cistern.cli.output.Sizes;
import dev.cistern.cli.replay.TraceOptions;
import dev.cistern.plan.BufferLifetime;
import dev.cistern.plan.Lifetimes;
import dev.cistern.plan.Obstacle;
import dev.cistern.plan.Plan;
import dev.cistern.plan.Planner;
import dev.cistern.trace.LifetimesFile;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;

/// `cistern plan`.
@Command(
    name = "plan",
    description = "Fixes every buffer's offset ahead of time, with the lowest peak it can find.")
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class PlanCommand implements Callable<Integer> {
  /// An obstacle as JSON.
  record Proof(long step, List<String> ids) {
    Proof(Obstacle obstacle) {
      this(obstacle.step(), obstacle.ids());
    }
  }

  @Spec private CommandSpec spec;

  @Mixin private TraceOptions input;

  @Option(
      names = "--capacity",
      paramLabel = "SIZE",
      converter = Sizes.class,
      description = "Stop at the first plan that fits, instead of minimising the peak.")
  private @Nullable Long capacityBytes;

  @Option(
      names = "--alignment",
      paramLabel = "SIZE",
      converter = Sizes.class,
      description = "Align every buffer to at least this, such as 256 for a GPU.")
  private long byteAlignment = 1;

  @Option(
      names = "--timeout",
      paramLabel = "TIME",
      defaultValue = "10s",
      converter = Durations.class,
      description = "When to settle for the best plan so far. The default is ${DEFAULT-VALUE}.")
  private Duration timeout;

  @Option(
      names = "--output",
      paramLabel = "OUT.csv",
      description = "Write each buffer's lifetime and offset, if the plan fits.")
  private @Nullable Path outputPath;

  @Option(names = "--threads", paramLabel = "N", description = "The default is one for each core.")
  private @Nullable Integer threads;

  @Option(names = "--seed", paramLabel = "N", description = "For the search. The default is 0.")
  private long seed;

  @Option(
      names = "--work",
      paramLabel = "N",
      description =
          "Stop after N units of work; a million take about a second. On one thread this gives the"
              + " same plan every time.")
  private long workLimit = Long.MAX_VALUE;

  @Option(names = "--json", description = "Print JSON instead of a table.")
  private boolean json;

  @Override
  public Integer call() throws Failure {
    Planner planner = planner();
    OutputFile output = outputPath == null ? null : OutputFile.checked(outputPath, input.file());
    Plan plan;
    long nanos;
    try {
      Lifetimes lifetimes = aligned(input.readLifetimes(err()));
      long startNanos = System.nanoTime();
      try (PlanProgress progress = new PlanProgress(timeout, err(), Progress.hasTerminal())) {
        plan = planner.listener(progress).plan(lifetimes);
      }
      nanos = System.nanoTime() - startNanos;
    } catch (IllegalArgumentException e) {
      throw Failure.badInput("Cannot plan " + input.file() + ". " + e.getMessage() + ".");
    } catch (OutOfMemoryError _) {
      throw Failure.badInput(
          "Cannot plan %s in the Java heap of %s; raise -Xmx."
              .formatted(input.file(), Sizes.format(Runtime.getRuntime().maxMemory())));
    }
    boolean fits = capacityBytes == null || plan.peakBytes() <= capacityBytes;
    if (fits && output != null) {
      output.write(out -> LifetimesFile.write(plan, out));
    }
    results(plan, nanos).print(spec.commandLine().getOut(), json);
    if (!fits) {
      throw Failure.didNotFit(
          plan.obstacle().map(Obstacle::toString).orElse(undecidedMessage(plan)));
    }
    return 0;
  }

  private Planner planner() {
    if (Long.bitCount(byteAlignment) != 1) {
      throw new ParameterException(
          spec.commandLine(), "The alignment is not a power of two: " + byteAlignment);
    }
    try {
      Planner planner = Planner.create().timeout(timeout).seed(seed).workLimit(workLimit);
      planner = threads == null ? planner : planner.threads(threads);
      return capacityBytes == null ? planner : planner.capacity(capacityBytes);
    } catch (IllegalArgumentException e) {
      throw new ParameterException(spec.commandLine(), e.getMessage(), e);
    }
  }

  private Lifetimes aligned(Lifetimes lifetimes) {
    if (byteAlignment == 1) {
      return lifetimes;
    }
    Lifetimes.Builder aligned = Lifetimes.builder();
    for (BufferLifetime buffer : lifetimes.buffers()) {
      aligned.add(buffer.aligned(Math.max(byteAlignment, buffer.byteAlignment())));
    }
    return aligned.build();
  }

  /// The peak is printed in exact bytes as well, because the user will allocate that many.
  private Results results(Plan plan, long nanos) {
    long peakBytes = plan.peakBytes();
    long boundBytes = plan.lowerBoundBytes();
    double seconds = Math.round(nanos / 1e6) / 1e3;
    return new Results()
        .count("buffers", "Buffers", plan.lifetimes().buffers().size())
        .add(
            "peakBytes",
            peakBytes,
            "Peak",
            formatExactly(peakBytes) + ", " + PlanProgress.describeGap(peakBytes, boundBytes))
        .add("lowerBoundBytes", boundBytes, "Lower bound", formatExactly(boundBytes))
        .add("optimal", plan.isOptimal(), "Optimal", plan.isOptimal() ? "proven" : "not proven")
        .value("capacityBytes", capacityBytes)
        .value("obstacle", plan.obstacle().map(Proof::new).orElse(null))
        .add("solveSeconds", seconds, "Time", String.format(Locale.ROOT, "%.2f s", seconds));
  }

  private String undecidedMessage(Plan plan) {
    return "No plan within the capacity was found, and none is ruled out. The best needs "
        + formatExactly(plan.peakBytes())
        + (workLimit == Long.MAX_VALUE ? ". Raise --timeout." : ". Raise --work and --timeout.");
  }

  private static String formatExactly(long bytes) {
    return Results.format(bytes)
        + " bytes"
        + (bytes < 1024 ? "" : " (" + Sizes.format(bytes) + ")");
  }

  private PrintWriter err() {
    return spec.commandLine().getErr();
  }
}
