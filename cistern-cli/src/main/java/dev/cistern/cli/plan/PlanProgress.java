package dev.cistern.cli.plan;

import dev.cistern.cli.output.Sizes;
import dev.cistern.plan.Planner;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.Locale;

/// A line on standard error that shows the best plan so far, and is erased when planning ends. A
/// progress bar would mislead: the search may end at any moment, and what matters is the gap to the
/// lower bound.
final class PlanProgress implements Planner.Listener, AutoCloseable {
  private final PrintWriter err;
  private final boolean visible;
  private final Duration timeout;
  private final long startNanos = System.nanoTime();
  private int columns;

  PlanProgress(Duration timeout, PrintWriter err, boolean visible) {
    this.err = err;
    this.visible = visible;
    this.timeout = timeout;
    draw("Planning");
  }

  @Override
  public void progress(long peakBytes, long boundBytes) {
    draw(
        String.format(
            Locale.ROOT,
            "Planning, %.1f of %.1f s: peak %s, %s",
            (System.nanoTime() - startNanos) / 1e9,
            timeout.toMillis() / 1e3,
            Sizes.format(peakBytes),
            describeGap(peakBytes, boundBytes)));
  }

  @Override
  public void close() {
    draw("");
    if (visible) {
      err.append('\r').flush();
    }
  }

  /// Describes how far a peak is above its lower bound.
  static String describeGap(long peakBytes, long boundBytes) {
    double percent = 100.0 * (peakBytes - boundBytes) / boundBytes;
    if (peakBytes == boundBytes) {
      return "at the bound";
    }
    return (percent < 0.01
            ? Sizes.format(peakBytes - boundBytes)
            : String.format(Locale.ROOT, "%.2f%%", percent))
        + " above the bound";
  }

  private void draw(String line) {
    if (visible) {
      columns = Math.max(columns, line.length());
      err.append('\r').append(line).append(" ".repeat(columns - line.length())).flush();
    }
  }
}
