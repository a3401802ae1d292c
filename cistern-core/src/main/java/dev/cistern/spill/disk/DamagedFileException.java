package dev.cistern.spill.disk;

import java.io.IOException;

/// The spill file no longer has the bytes that were written. The message says what shows that.
public final class DamagedFileException extends IOException {
  private static final long serialVersionUID = 1;

  public DamagedFileException(String sign) {
    super(sign);
  }
}
