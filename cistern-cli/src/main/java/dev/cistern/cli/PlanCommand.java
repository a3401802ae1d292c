package dev.cistern.cli;

import dev.cistern.plan.BufferLifetime;
import dev.cistern.plan.Lifetimes;
import dev.cistern.plan.Plan;
import dev.cistern.plan.Planner;
import dev.cistern.trace.LifetimesFile;
import dev.cistern.trace.Trace;
import dev.cistern.trace.TraceException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/// `cistern plan`.
@Command(name = "plan", description = "Fixes every buffer's offset ahead of time.")
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
final class PlanCommand implements Callable<Integer> {
  @Spec private CommandSpec spec;

  @Parameters(paramLabel = "FILE", description = "A CSV of lifetimes, or a trace.")
  private Path file;

  @Option(
      names = "--output",
      paramLabel = "OUT.csv",
      description = "Write each buffer's lifetime and offset.")
  private @Nullable Path outputPath;

  @Option(names = "--json", description = "Print JSON instead of a table.")
  private boolean json;

  @Override
  public Integer call() throws Failure {
    OutputFile output = outputPath == null ? null : OutputFile.checked(outputPath, file);
    Plan plan;
    try {
      plan =
          Planner.create()
              .plan(
                  LifetimesFile.isOne(file)
                      ? LifetimesFile.read(file)
                      : lifetimesOf(Trace.read(file)));
    } catch (TraceException | IllegalArgumentException e) {
      throw Failure.badInput(String.valueOf(e.getMessage()));
    }
    if (output != null) {
      output.write(out -> LifetimesFile.write(plan, out));
    }
    new Results()
        .count("buffers", "Buffers", plan.lifetimes().buffers().size())
        .bytes("peakBytes", "Peak", plan.peakBytes())
        .bytes("lowerBoundBytes", "Lower bound", plan.lowerBoundBytes())
        .add("optimal", plan.isOptimal(), "Optimal", plan.isOptimal() ? "proven" : "not proven")
        .print(spec.commandLine().getOut(), json);
    return 0;
  }

  /// A step is an event's number. What the trace never frees lasts to its end.
  private static Lifetimes lifetimesOf(Trace trace) {
    int[] lowers = new int[trace.bufferCount()];
    int[] uppers = new int[trace.bufferCount()];
    Arrays.fill(uppers, trace.eventCount());
    for (int event = 0; event < trace.eventCount(); event++) {
      (trace.isAllocation(event) ? lowers : uppers)[trace.buffer(event)] = event;
    }
    Lifetimes.Builder lifetimes = Lifetimes.builder();
    for (int id = 0; id < lowers.length; id++) {
      lifetimes.add(
          BufferLifetime.of(Integer.toString(id), lowers[id], uppers[id], trace.byteSize(id)));
    }
    return lifetimes.build();
  }
}
