package dev.cistern.internal;

/// Faults that are met on someone else's behalf, and so have no caller to go to.
public final class Faults {
  private Faults() {}

  public static void log(String what, Throwable fault) {
    System.getLogger("dev.cistern").log(System.Logger.Level.WARNING, what, fault);
  }
}
