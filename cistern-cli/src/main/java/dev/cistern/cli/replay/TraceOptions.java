package dev.cistern.cli.replay;

import dev.cistern.cli.output.Failure;
import dev.cistern.cli.output.Progress;
import dev.cistern.cli.output.Sizes;
import dev.cistern.plan.Lifetimes;
import dev.cistern.trace.Trace;
import dev.cistern.trace.TraceException;
import dev.cistern.trace.TraceReader;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/// The arguments of every command that reads a trace: the file, and which of its devices or pools
/// to use.
public final class TraceOptions {
  /// Keeps the note that lists the sources to one readable line.
  private static final int MAX_LISTED_SOURCES = 20;

  @Parameters(
      paramLabel = "FILE",
      description =
          "A PyTorch snapshot or profiler trace, an RMM log, a lifetimes CSV or a JFR recording.")
  @SuppressWarnings("NullAway.Init") // picocli sets it.
  private Path file;

  @Option(
      names = "--source",
      paramLabel = "NAME",
      description = "Which of the file's devices or pools to take. The default is the busiest.")
  private @Nullable String source;

  public Path file() {
    return file;
  }

  /// Reads the file with a progress bar, and prints on `err` which source was chosen and what the
  /// trace leaves out.
  public Trace read(PrintWriter err) throws Failure {
    Trace trace = readSource(err);
    notesOn(trace).forEach(err::println);
    return trace;
  }

  /// As [#read], for the planner. A lifetimes table prints no notes, because the planner uses
  /// everything in the table.
  public Lifetimes readLifetimes(PrintWriter err) throws Failure {
    Trace trace = readSource(err);
    if (trace.format() != Trace.Format.LIFETIMES) {
      notesOn(trace).forEach(err::println);
    }
    return trace.lifetimes();
  }

  private Trace readSource(PrintWriter err) throws Failure {
    TraceReader reader = source == null ? Trace.reader() : Trace.reader().source(source);
    // A pipe has no length, and gets a bar without an end.
    long fileBytes = file.toFile().length();
    Trace trace;
    try (Progress progress =
        new Progress("Reading", fileBytes > 0 ? fileBytes : -1, err, Progress.hasTerminal())) {
      trace = reader.progress(progress::stepTo).read(file);
    } catch (TraceException e) {
      throw Failure.badInput(String.valueOf(e.getMessage()));
    }
    if (source == null && trace.sources().size() > 1) {
      int more = trace.sources().size() - MAX_LISTED_SOURCES;
      err.printf(
          "The file holds %s%s. Taking the busiest, %s; --source chooses another.%n",
          String.join(", ", trace.sources().stream().limit(MAX_LISTED_SOURCES).toList()),
          more > 0 ? " and " + more + " more" : "",
          trace.source());
    }
    return trace;
  }

  /// Returns notes on whatever the file holds that the trace's events leave out.
  public static List<String> notesOn(Trace trace) {
    List<String> notes = new ArrayList<>(trace.notes());
    if (trace.unseenLiveBytes() > 0) {
      notes.add(
          "Another %s was live throughout, in buffers that no event names. Add that to any limit."
              .formatted(Sizes.format(trace.unseenLiveBytes())));
    }
    return notes;
  }
}
