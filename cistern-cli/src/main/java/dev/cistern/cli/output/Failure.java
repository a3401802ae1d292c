package dev.cistern.cli.output;

/// Ends a command with one line on standard error and an exit status.
public final class Failure extends Exception {
  private static final long serialVersionUID = 1;

  public static final int DID_NOT_FIT = 1;
  public static final int BAD_INPUT = 2;
  public static final int FAULT = 3;

  private final int exitStatus;

  private Failure(int exitStatus, String message) {
    // Messages quote arguments and file names, which may hold line breaks and terminal controls.
    super(message.replaceAll("\\p{Cc}+", " "));
    this.exitStatus = exitStatus;
  }

  public static Failure didNotFit(String message) {
    return new Failure(DID_NOT_FIT, message);
  }

  public static Failure badInput(String message) {
    return new Failure(BAD_INPUT, message);
  }

  /// Memory did not hold what was written to it, or a driver failed.
  public static Failure fault(String message) {
    return new Failure(FAULT, message);
  }

  public int exitStatus() {
    return exitStatus;
  }
}
