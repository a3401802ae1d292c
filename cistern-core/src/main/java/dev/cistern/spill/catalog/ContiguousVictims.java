package dev.cistern.spill.catalog;

import dev.cistern.pool.backing.Hole;
import dev.cistern.pool.engine.TierAccess;
import dev.cistern.spi.Block;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.SequencedSet;
import java.util.TreeMap;

/// Finds victims that together leave one hole of a given size, in a pool whose memory cannot move.
///
/// The caller offers replicas one by one. Adjacent ones are joined into runs, until one run is long
/// enough. Only that run is evicted, and the other offered replicas stay.
final class ContiguousVictims {
  private record Piece(Replica replica, Hole hole) {}

  private record Run(long start, long end, List<Piece> pieces) {}

  private final long holeBytes;
  private final IdentityHashMap<Block, NavigableMap<Long, Run>> byBlock = new IdentityHashMap<>();
  private final SequencedSet<Replica> offered = new LinkedHashSet<>();
  private List<Replica> found = List.of();
  private boolean isOver;

  ContiguousVictims(long holeBytes) {
    this.holeBytes = holeBytes;
  }

  /// Returns the victims, or none if no run was long enough.
  List<Replica> found() {
    return found;
  }

  SequencedSet<Replica> offered() {
    return offered;
  }

  /// Tells whether the search has ended: a run was found, or the pool turned out not to need
  /// adjacent victims.
  boolean isOver() {
    return isOver;
  }

  /// Adds a candidate, and returns [#isOver()].
  boolean offer(Replica replica) {
    if (!offered.add(replica)) {
      return false;
    }
    Hole hole = TierAccess.holeOf(replica.buffer);
    if (hole == null) {
      isOver = true;
      return true;
    }
    NavigableMap<Long, Run> runs = byBlock.computeIfAbsent(hole.block(), _ -> new TreeMap<>());
    Run run = new Run(hole.start(), hole.end(), new ArrayList<>(List.of(new Piece(replica, hole))));
    for (Map.Entry<Long, Run> near = runs.floorEntry(run.end());
        near != null && near.getValue().end() >= run.start();
        near = runs.floorEntry(run.end())) {
      run = join(run, near.getValue());
      runs.remove(near.getKey());
    }
    runs.put(run.start(), run);
    if (hole.fits(holeBytes, run.start(), run.end())) {
      found = cheapestPart(run.pieces());
      isOver = true;
    }
    return isOver;
  }

  /// The shorter list joins the longer, so no piece is moved more than log n times.
  private static Run join(Run a, Run b) {
    boolean isLonger = a.pieces().size() >= b.pieces().size();
    List<Piece> pieces = (isLonger ? a : b).pieces();
    pieces.addAll((isLonger ? b : a).pieces());
    return new Run(Math.min(a.start(), b.start()), Math.max(a.end(), b.end()), pieces);
  }

  /// Returns the part of a run that leaves the hole and evicts the fewest bytes. The last piece may
  /// have joined two runs into one that is far longer than needed.
  private List<Replica> cheapestPart(List<Piece> pieces) {
    pieces.sort((a, b) -> Long.compare(a.hole().start(), b.hole().start()));
    List<Piece> best = pieces;
    long bestBytes = Long.MAX_VALUE;
    long bytes = 0;
    for (int first = 0, last = 0; last < pieces.size(); last++) {
      bytes += pieces.get(last).replica().entry.byteSize;
      Hole hole = pieces.get(last).hole();
      for (;
          first <= last && hole.fits(holeBytes, pieces.get(first).hole().start(), hole.end());
          first++) {
        if (bytes < bestBytes) {
          best = pieces.subList(first, last + 1);
          bestBytes = bytes;
        }
        bytes -= pieces.get(first).replica().entry.byteSize;
      }
    }
    return best.stream().map(Piece::replica).toList();
  }
}
