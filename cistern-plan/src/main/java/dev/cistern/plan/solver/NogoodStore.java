package dev.cistern.plan.solver;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/// The conflicts that a search has learnt, so that it explores no dead end twice, by whatever path
/// it gets there. Not thread-safe.
///
/// A nogood applies once every member's floor has reached its level. As with watched literals in a
/// SAT solver, one member that is still below its level watches the nogood, which is examined only
/// when that member's floor rises. Backtracking only lowers floors, so it needs no work here.
final class NogoodStore {
  /// More nogoods prune more, but make every step slower.
  private static final int MAX_NOGOODS = 5000;

  /// A member takes 12 bytes, so this is 12 MiB.
  private static final int MAX_MEMBERS = 1 << 20;

  /// A stored [Conflict]. It holds for any capacity up to the one that it was found with.
  static final class Nogood {
    final int[] members;
    final long[] levels;
    private final long capacityBytes;
    private int uses;

    Nogood(int[] members, long[] levels, long capacityBytes) {
      this.members = members;
      this.levels = levels;
      this.capacityBytes = capacityBytes;
    }
  }

  /// The nogoods that one buffer watches, and that buffer's level in each.
  private static final class Watches {
    private Nogood[] nogoods = {};
    private long[] levels = {};
    private int count;

    void add(Nogood nogood, long level) {
      if (count == levels.length) {
        nogoods = Arrays.copyOf(nogoods, 2 * count + 4);
        levels = Arrays.copyOf(levels, nogoods.length);
      }
      nogoods[count] = nogood;
      levels[count++] = level;
    }

    void remove(int index) {
      count--;
      nogoods[index] = nogoods[count];
      levels[index] = levels[count];
    }
  }

  private final long[] floors;
  private final Watches[] watches;
  private List<Nogood> nogoods = new ArrayList<>();
  private long memberCount;

  NogoodStore(SearchState state) {
    floors = state.floors;
    watches = new Watches[floors.length];
    Arrays.setAll(watches, _ -> new Watches());
  }

  /// Stores a nogood that does not apply to the current floors.
  void learn(Nogood nogood) {
    if (nogoods.size() >= MAX_NOGOODS || memberCount >= MAX_MEMBERS) {
      forgetStale();
    }
    keep(nogood);
  }

  /// Returns a nogood that applies now that the floor of `buffer` has risen, or null.
  @Nullable Nogood metAfterRaising(int buffer, long capacityBytes) {
    Watches own = watches[buffer];
    for (int i = own.count - 1; i >= 0; i--) {
      if (own.levels[i] <= floors[buffer] && own.nogoods[i].capacityBytes >= capacityBytes) {
        Nogood nogood = own.nogoods[i];
        if (!watch(nogood)) {
          nogood.uses++;
          return nogood;
        }
        own.remove(i);
      }
    }
    return null;
  }

  private void keep(Nogood nogood) {
    if (watch(nogood)) {
      nogoods.add(nogood);
      memberCount += nogood.members.length;
    }
  }

  private boolean watch(Nogood nogood) {
    for (int i = 0; i < nogood.members.length; i++) {
      if (floors[nogood.members[i]] < nogood.levels[i]) {
        watches[nogood.members[i]].add(nogood, nogood.levels[i]);
        return true;
      }
    }
    return false;
  }

  /// Keeps the newest quarter of the nogoods, and any older one that was used recently.
  private void forgetStale() {
    List<Nogood> all = nogoods;
    nogoods = new ArrayList<>();
    memberCount = 0;
    Arrays.setAll(watches, _ -> new Watches());
    for (int i = 0; i < all.size(); i++) {
      Nogood nogood = all.get(i);
      if (nogood.uses > 0 || i >= all.size() * 3 / 4) {
        keep(nogood);
      }
      nogood.uses /= 2;
    }
  }
}
