package dev.cistern.plan.solver;

import dev.cistern.plan.BufferLifetime;
import java.util.ArrayList;
import java.util.List;

/// Steps `[lower, upper)` in which a buffer holds its bytes `[fromByte, toByte)`. Neither range is
/// empty.
record Piece(long lower, long upper, long fromByte, long toByte) {
  /// Returns a buffer's pieces, earliest first.
  static List<Piece> of(BufferLifetime buffer) {
    List<Piece> pieces = new ArrayList<>(2 * buffer.gaps().size() + 1);
    long upper = buffer.upper();
    for (BufferLifetime.Gap gap : buffer.gaps().reversed()) {
      pieces.add(new Piece(gap.upper(), upper, 0, buffer.byteSize()));
      pieces.add(new Piece(gap.lower(), gap.upper(), gap.fromByte(), gap.toByte()));
      upper = gap.lower();
    }
    pieces.add(new Piece(buffer.lower(), upper, 0, buffer.byteSize()));
    pieces.removeIf(piece -> piece.lower == piece.upper || piece.byteSize() == 0);
    return pieces.reversed();
  }

  long byteSize() {
    return toByte - fromByte;
  }

  boolean isLiveAt(long step) {
    return lower <= step && step < upper;
  }
}
