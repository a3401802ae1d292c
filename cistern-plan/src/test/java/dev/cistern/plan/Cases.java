package dev.cistern.plan;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;

/// Seeded problems, and a planner whose results owe nothing to the clock.
public final class Cases {
  /// `-Dcistern.cases=N` runs more seeds.
  public static final int SEEDS = Integer.getInteger("cistern.cases", 150);

  static final Planner STEADY =
      Planner.create().threads(1).timeout(Duration.ofDays(1)).workLimit(20_000_000);

  public enum Feature {
    ONE_ALIGNMENT,
    ALIGNMENTS,
    FIXED_OFFSETS,
    GAPS,
    GAPS_THAT_KEEP_THE_START,
    GAPS_THAT_KEEP_ANY_PART
  }

  private Cases() {}

  public static Lifetimes lifetimes(List<BufferLifetime> buffers) {
    Lifetimes.Builder lifetimes = Lifetimes.builder();
    buffers.forEach(lifetimes::add);
    return lifetimes.build();
  }

  static Lifetimes lifetimes(BufferLifetime... buffers) {
    return lifetimes(List.of(buffers));
  }

  /// Returns a few buffers of a few bytes, within [BruteForce#STEPS]. Fixed ones do not overlap.
  public static List<BufferLifetime> small(Random random, int count, List<Feature> features) {
    List<BufferLifetime> buffers = new ArrayList<>();
    List<BufferLifetime> fixed = new ArrayList<>();
    int steps = random.nextInt(4, BruteForce.STEPS + 1);
    while (buffers.size() < count) {
      int lower = random.nextInt(steps);
      int upper = Math.min(steps, lower + random.nextInt(6));
      BufferLifetime buffer =
          BufferLifetime.of("b" + buffers.size(), lower, upper, random.nextInt(6));
      for (Feature feature : features) {
        buffer = with(feature, buffer, random);
      }
      if (buffer.fixedOffset().isPresent()) {
        fixed.add(buffer);
        long[] offsets = fixed.stream().mapToLong(each -> each.fixedOffset().orElse(0)).toArray();
        if (!BruteForce.areApart(fixed, offsets)) {
          fixed.removeLast();
          continue;
        }
      }
      buffers.add(buffer);
    }
    return buffers;
  }

  private static BufferLifetime with(Feature feature, BufferLifetime buffer, Random random) {
    long from = random.nextLong(buffer.lower(), buffer.upper() + 1);
    long to = random.nextLong(from, buffer.upper() + 1);
    long toByte = random.nextLong(buffer.byteSize() + 1);
    boolean staysWhole = !buffer.gaps().isEmpty() || random.nextBoolean();
    return switch (feature) {
      case ONE_ALIGNMENT -> buffer.aligned(2);
      case ALIGNMENTS -> buffer.aligned(buffer.byteAlignment() << random.nextInt(3));
      case FIXED_OFFSETS ->
          random.nextInt(4) > 0
              ? buffer
              : buffer.fixedAt(random.nextInt(8) & -buffer.byteAlignment());
      case GAPS -> staysWhole ? buffer : buffer.withGap(from, to);
      case GAPS_THAT_KEEP_THE_START -> staysWhole ? buffer : buffer.withGap(from, to, 0, toByte);
      case GAPS_THAT_KEEP_ANY_PART ->
          staysWhole ? buffer : buffer.withGap(from, to, random.nextLong(toByte + 1), toByte);
    };
  }

  /// Fills `steps` by `bytes` to the last byte with buffers, so that `bytes` is the lowest peak.
  public static List<BufferLifetime> tiling(Random random, int steps, int bytes) {
    List<BufferLifetime> buffers = new ArrayList<>();
    int[] levels = new int[steps];
    while (true) {
      int from = 0;
      for (int step = 1; step < steps; step++) {
        from = levels[step] < levels[from] ? step : from;
      }
      int level = levels[from];
      if (level == bytes) {
        Collections.shuffle(buffers, random);
        return buffers;
      }
      int to = from + 1;
      while (to < steps && levels[to] == level && random.nextInt(steps) > 2) {
        to++;
      }
      int size = Math.min(bytes - level, random.nextInt(1, bytes / 4));
      for (int neighbour : new int[] {from - 1, to}) {
        if (neighbour >= 0 && neighbour < steps && levels[neighbour] > level) {
          size = Math.min(size, levels[neighbour] - level);
        }
      }
      for (int step = from; step < to; step++) {
        levels[step] += size;
      }
      buffers.add(BufferLifetime.of("b" + buffers.size(), from, to, size));
    }
  }

  /// Returns one buffer for each step. Nothing is known to reach their lower bound.
  static List<BufferLifetime> stream(Random random, int count, int longestSteps) {
    List<BufferLifetime> buffers = new ArrayList<>();
    for (int step = 0; step < count; step++) {
      buffers.add(
          BufferLifetime.of(
              "b" + step,
              step,
              step + random.nextInt(1, longestSteps),
              random.nextInt(1, 1 << 16)));
    }
    return buffers;
  }

  public static List<BufferLifetime> withEveryFeature(int count) {
    Random random = new Random(3);
    List<BufferLifetime> buffers = new ArrayList<>();
    for (BufferLifetime buffer : stream(random, count, 60)) {
      long middle = (buffer.lower() + buffer.upper()) / 2;
      buffer = buffer.aligned(8L << random.nextInt(6));
      buffer = random.nextInt(50) > 0 ? buffer : buffer.withGap(middle, middle + 1);
      buffers.add(buffer.lower() % 200 > 0 ? buffer : buffer.fixedAt(1 << 19));
    }
    return buffers;
  }

  /// The mixes of features for which the solver's columns are exact.
  public static Stream<List<Feature>> featuresThatColumnsModel() {
    return Stream.of(
        List.of(),
        List.of(Feature.ONE_ALIGNMENT),
        List.of(Feature.ALIGNMENTS),
        List.of(Feature.FIXED_OFFSETS),
        List.of(Feature.GAPS, Feature.GAPS_THAT_KEEP_THE_START),
        List.of(
            Feature.ALIGNMENTS,
            Feature.GAPS,
            Feature.GAPS_THAT_KEEP_THE_START,
            Feature.FIXED_OFFSETS),
        List.of(Feature.ONE_ALIGNMENT, Feature.GAPS_THAT_KEEP_THE_START, Feature.FIXED_OFFSETS));
  }
}
