package dev.cistern.spill.disk;

import java.io.IOException;

/// The spill file no longer has the bytes that were written. The message says how that was
/// detected.
public final class DamagedFileException extends IOException {
  private static final long serialVersionUID = 1;

  public DamagedFileException(String symptom) {
    super(symptom);
  }
}
