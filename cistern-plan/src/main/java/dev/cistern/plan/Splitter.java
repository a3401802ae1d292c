package dev.cistern.plan;

import dev.cistern.plan.Part.Plinth;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.ObjLongConsumer;
import java.util.stream.IntStream;

/// Cuts a problem into parts wherever no buffer crosses, without losing any best plan.
///
/// A buffer that lasts through all of a part can be swapped with whatever lies below it. So it goes
/// to the bottom, and what is left may come apart in turn, as the steps of a model do above its
/// weights.
final class Splitter {
  /// Each level is a pass over its buffers, and lifetimes may nest a million deep.
  private static final int MAX_LEVELS = 32;

  private final Problem whole;
  private final ObjLongConsumer<BufferLifetime> settled;
  private final Consumer<Part> parts;

  private Splitter(Problem whole, ObjLongConsumer<BufferLifetime> settled, Consumer<Part> parts) {
    this.whole = whole;
    this.settled = settled;
    this.parts = parts;
  }

  /// Gives each buffer either to `settled`, with its offset, or to one of the `parts`.
  static void split(Problem whole, ObjLongConsumer<BufferLifetime> settled, Consumer<Part> parts) {
    new Splitter(whole, settled, parts)
        .cut(IntStream.range(0, whole.count).toArray(), Plinth.GROUND, 0);
  }

  private void cut(int[] byStart, Plinth plinth, int level) {
    int from = 0;
    int end = 0;
    for (int i = 0; i < byStart.length; i++) {
      end = Math.max(end, whole.end[byStart[i]]);
      if (i + 1 == byStart.length || whole.start[byStart[i + 1]] >= end) {
        peel(Arrays.copyOfRange(byStart, from, i + 1), end, plinth, level);
        from = i + 1;
      }
    }
  }

  private void peel(int[] members, int end, Plinth plinth, int level) {
    boolean canShift = level < MAX_LEVELS;
    long alignment = 1;
    for (int buffer : members) {
      canShift &= whole.isPlain(buffer);
      alignment = Math.max(alignment, whole.alignment[buffer]);
    }
    List<BufferLifetime> layer = new ArrayList<>();
    IntStream.Builder rest = IntStream.builder();
    long topBytes = plinth.topBytes();
    for (int buffer : members) {
      boolean lasts = whole.start[buffer] == whole.start[members[0]] && whole.end[buffer] == end;
      if (canShift && lasts && whole.size[buffer] % alignment == 0) {
        layer.add(whole.buffers.get(buffer));
        settled.accept(whole.buffers.get(buffer), topBytes);
        topBytes += whole.size[buffer];
      } else {
        rest.add(buffer);
      }
    }
    if (!layer.isEmpty()) {
      cut(rest.build().toArray(), new Plinth(layer, topBytes, plinth), level + 1);
    } else if (members.length == whole.count) {
      parts.accept(new Part(whole, plinth));
    } else {
      Problem problem = new Problem(IntStream.of(members).mapToObj(whole.buffers::get).toList());
      parts.accept(new Part(problem, plinth));
    }
  }
}
