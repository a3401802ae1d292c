package dev.cistern.cli;

import dev.cistern.cli.Rehearsal.Figures;
import dev.cistern.trace.Trace;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/// `cistern compare`.
@Command(
    name = "compare",
    description = "Replays a trace under every strategy, and finds the limit that each needs.")
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
final class CompareCommand implements Callable<Integer> {
  private static final List<String> HEADINGS =
      List.of(
          "Strategy",
          "Peak held",
          "x live",
          "Backend calls",
          "Time",
          "Smallest limit",
          "Calls there");

  /// @param free the replay with no limit
  /// @param tight the replay under `limitBytes`
  private record Fit(Figures free, long limitBytes, Figures tight) {}

  /// `fit` is null, and `refusal` says why, if the trace fits under no limit.
  private record Row(NamedStrategy strategy, @Nullable Fit fit, @Nullable String refusal) {}

  private record Advice(String strategy, long limitBytes) {}

  @Spec private CommandSpec spec;

  @Mixin private TraceOptions traceOptions;

  @Mixin private Rehearsal rehearsal;

  @Mixin private Passes passes;

  @Option(names = "--json", description = "Print JSON instead of a table.")
  private boolean json;

  @Override
  public Integer call() throws Failure {
    PrintWriter err = spec.commandLine().getErr();
    Trace trace = traceOptions.read(err);
    LimitSearch search = new LimitSearch(trace.peakLiveBytes());
    List<Row> rows = new ArrayList<>();
    try (Progress progress =
        new Progress("Comparing", NamedStrategy.ALL.size(), err, Progress.isWatched())) {
      for (NamedStrategy strategy : NamedStrategy.ALL) {
        rows.add(measure(trace, strategy, search));
        progress.step();
      }
    }
    Advice advice = advise(rows);
    PrintWriter out = spec.commandLine().getOut();
    new Results()
        .text("source", "Source", trace.source())
        .text("device", "Device", rehearsal.device().name())
        .count("allocations", "Allocations", trace.bufferCount())
        .bytes("peakLiveBytes", "Peak live", trace.peakLiveBytes())
        .value("unseenLiveBytes", trace.unseenLiveBytes())
        .value("limitStepBytes", search.stepBytes())
        .value("strategies", rows.stream().map(CompareCommand::values).toList())
        .value("advisedStrategy", advice.strategy)
        .value("advisedLimitBytes", advice.limitBytes)
        .print(out, json);
    if (!json) {
      out.println();
      printTable(rows.stream().map(row -> cells(row, trace, search)).toList(), out);
      out.printf(
          "%nUse --strategy %s, with --limit %s or more%s.%n",
          advice.strategy,
          search.format(advice.limitBytes),
          trace.unseenLiveBytes() == 0
              ? ""
              : ", plus " + Sizes.format(trace.unseenLiveBytes()) + " that no event names");
      rows.stream()
          .filter(row -> row.refusal != null)
          .forEach(row -> err.println(row.strategy.name() + ": " + row.refusal));
    }
    return 0;
  }

  private Row measure(Trace trace, NamedStrategy strategy, LimitSearch search) {
    try {
      run(trace, strategy, Long.MAX_VALUE);
      long limitBytes =
          search
              .smallest(bytes -> fits(trace, strategy, bytes))
              .orElseThrow(() -> Failure.didNotFit("It fits only without a limit."));
      Figures tight = run(trace, strategy, limitBytes);
      // The timed run comes last, when the search has had the strategy's code compiled.
      return new Row(
          strategy, new Fit(run(trace, strategy, Long.MAX_VALUE), limitBytes, tight), null);
    } catch (Failure refusal) {
      return new Row(strategy, null, refusal.getMessage());
    }
  }

  private boolean fits(Trace trace, NamedStrategy strategy, long limitBytes) {
    try {
      run(trace, strategy, limitBytes);
      return true;
    } catch (Failure _) {
      return false;
    }
  }

  private Figures run(Trace trace, NamedStrategy strategy, long limitBytes) throws Failure {
    return rehearsal.run(trace, strategy, limitBytes, passes.count(), _ -> (_, _) -> {});
  }

  /// The smallest limit wins, and among equals the earlier row. Pass-through always needs least, at
  /// a backend call for every event, and is advised only if nothing else fits.
  private static Advice advise(List<Row> rows) throws Failure {
    List<Advice> working = new ArrayList<>();
    for (Row row : rows) {
      if (row.fit != null && (row.strategy.pools() || working.isEmpty())) {
        working.add(new Advice(row.strategy.name(), row.fit.limitBytes));
      }
    }
    return working.stream()
        .min(Comparator.comparingLong(Advice::limitBytes))
        .orElseThrow(() -> Failure.didNotFit("No strategy fits. " + rows.getFirst().refusal));
  }

  private static Map<String, @Nullable Object> values(Row row) {
    Fit fit = row.fit;
    Map<String, @Nullable Object> values = new LinkedHashMap<>();
    values.put("strategy", row.strategy.name());
    values.put("peakHeldBytes", fit == null ? null : fit.free.peakHeldBytes());
    values.put("backendCalls", fit == null ? null : fit.free.backendCalls());
    values.put("seconds", fit == null ? null : Math.round(fit.free.nanos() / 1e3) / 1e6);
    values.put("smallestLimitBytes", fit == null ? null : fit.limitBytes);
    values.put("backendCallsAtSmallestLimit", fit == null ? null : fit.tight.backendCalls());
    values.put("refusal", row.refusal);
    return values;
  }

  private static List<String> cells(Row row, Trace trace, LimitSearch search) {
    Fit fit = row.fit;
    if (fit == null) {
      return List.of(row.strategy.name(), "-", "-", "-", "-", "does not fit", "-");
    }
    double ratio = (double) fit.free.peakHeldBytes() / trace.peakLiveBytes();
    return List.of(
        row.strategy.name(),
        Sizes.format(fit.free.peakHeldBytes()),
        trace.peakLiveBytes() == 0 ? "-" : String.format(Locale.ROOT, "%.3f", ratio),
        Results.format(fit.free.backendCalls()),
        String.format(Locale.ROOT, "%,.1f ms", fit.free.nanos() / 1e6),
        search.format(fit.limitBytes),
        Results.format(fit.tight.backendCalls()));
  }

  private static void printTable(List<List<String>> body, PrintWriter out) {
    List<List<String>> lines = new ArrayList<>(body);
    lines.addFirst(HEADINGS);
    StringBuilder format = new StringBuilder();
    for (int index = 0; index < HEADINGS.size(); index++) {
      int column = index;
      int width = lines.stream().mapToInt(line -> line.get(column).length()).max().orElseThrow();
      format.append(column == 0 ? "%-" : "  %").append(width).append('s');
    }
    lines.forEach(line -> out.println(format.toString().formatted(line.toArray())));
  }
}
