package dev.cistern.cli.output;

import java.io.Console;
import java.io.PrintWriter;
import me.tongfei.progressbar.DelegatingProgressBarConsumer;
import me.tongfei.progressbar.ProgressBar;
import me.tongfei.progressbar.ProgressBarBuilder;
import me.tongfei.progressbar.ProgressBarStyle;
import org.jspecify.annotations.Nullable;

/// A progress bar on standard error that is erased when the work ends. Commands show it only on a
/// terminal, so scripts and logs get none.
public final class Progress implements AutoCloseable {
  /// Fits the narrowest usual terminal. Asking for the real width would load native code.
  private static final int COLUMNS = 79;

  private static final int REDRAW_MILLIS = 200;

  private final PrintWriter err;
  private final @Nullable ProgressBar bar;
  private boolean closed;

  public Progress(String task, long steps, PrintWriter err, boolean visible) {
    this.err = err;
    this.bar =
        visible
            ? new ProgressBarBuilder()
                .setTaskName(task)
                .setInitialMax(steps)
                .setStyle(ProgressBarStyle.ASCII)
                .setUpdateIntervalMillis(REDRAW_MILLIS)
                .setConsumer(new DelegatingProgressBarConsumer(this::draw, COLUMNS))
                .build()
            : null;
  }

  @SuppressWarnings("SystemConsoleNull") // Since JDK 25 it is null again without a terminal.
  public static boolean hasTerminal() {
    Console console = System.console();
    return console != null && console.isTerminal();
  }

  public void step() {
    if (bar != null) {
      bar.step();
    }
  }

  public void stepTo(long steps) {
    if (bar != null) {
      bar.stepTo(steps);
    }
  }

  @Override
  public void close() {
    if (bar != null) {
      bar.close();
      erase();
    }
  }

  /// The bar draws on its own thread, which may still call this after the close.
  private synchronized void draw(String line) {
    if (!closed) {
      err.append('\r').append(line).flush();
    }
  }

  private synchronized void erase() {
    draw(" ".repeat(COLUMNS) + "\r");
    closed = true;
  }
}
