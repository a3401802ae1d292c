package dev.cistern.pool.diagnostics;

import dev.cistern.internal.Bytes;
import dev.cistern.internal.Faults;
import dev.cistern.pool.buffer.PooledBuffer;
import dev.cistern.pool.limit.ByteCount;
import dev.cistern.pool.limit.Quota;
import dev.cistern.pool.limit.TopOwners;
import java.lang.ref.Cleaner;
import java.lang.ref.WeakReference;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/// A pool's live buffers whose stacks were taken. It reports those that are dropped.
///
/// A dropped buffer is not freed: its address may still be in use.
public final class Samples {
  /// The buffers of one owner that were allocated at one place.
  private record Site(String owner, List<StackTraceElement> stack) {
    static Site of(Sample sample) {
      return new Site(sample.owner, sample.stack());
    }
  }

  /// The pools that sample share one cleaner, whose thread ends when they have been collected.
  private static WeakReference<@Nullable Cleaner> sharedCleaner = new WeakReference<>(null);

  private final Set<Sample> live = ConcurrentHashMap.newKeySet(1);
  private final Map<Site, Long> drops = new ConcurrentHashMap<>(1);

  /// Keeps the shared cleaner alive from this pool's first sample on.
  private volatile @Nullable Cleaner cleaner;

  Sample take(PooledBuffer buffer, Quota quota, String owner) {
    Cleaner watcher = Objects.requireNonNullElseGet(cleaner, Samples::sharedCleaner);
    cleaner = watcher;
    Sample sample = new Sample(quota, owner, buffer.byteSize());
    sample.cleanable = watcher.register(buffer, () -> reportIfLive(sample));
    live.add(sample);
    return sample;
  }

  void forget(Sample sample) {
    live.remove(sample);
    if (sample.cleanable != null) {
      sample.cleanable.clean();
    }
  }

  /// Words the places that hold the most within a quota, or returns "" if none is known.
  public String describe(Quota within, int maxSites) {
    Map<Site, List<Sample>> bySite =
        live.stream()
            .filter(sample -> sample.quota.isWithin(within))
            .collect(Collectors.groupingBy(Site::of));
    String words =
        bySite.entrySet().stream()
            .map(site -> Map.entry(totalOf(site.getValue()), site))
            .sorted(Comparator.comparingLong(summed -> -summed.getKey().bytes()))
            .limit(maxSites)
            .map(summed -> describe(summed.getValue().getKey(), summed.getValue().getValue()))
            .collect(Collectors.joining());
    int others = bySite.size() - maxSites;
    return others > 0 ? words + "\nSampled at " + others + " more places." : words;
  }

  private static synchronized Cleaner sharedCleaner() {
    Cleaner shared = sharedCleaner.get();
    if (shared == null) {
      shared = Cleaner.create();
      sharedCleaner = new WeakReference<>(shared);
    }
    return shared;
  }

  private static String describe(Site site, List<Sample> samples) {
    long dropped = samples.stream().filter(sample -> sample.isDropped).count();
    return "\nSampled: %s%s, the oldest allocated at %s%s"
        .formatted(
            TopOwners.word(Map.entry(site.owner(), totalOf(samples))),
            dropped > 0 ? " (" + dropped + " dropped without a close)" : "",
            samples.stream()
                .map(sample -> sample.time)
                .min(Comparator.naturalOrder())
                .orElseThrow(),
            site.stack().stream().map(frame -> "\n\tat " + frame).collect(Collectors.joining()));
  }

  private static ByteCount totalOf(List<Sample> samples) {
    return new ByteCount(
        samples.stream().mapToLong(sample -> sample.byteSize).sum(), samples.size());
  }

  /// A leak in a loop is logged the 1st, the 10th and the 100th time, and so on.
  private void reportIfLive(Sample sample) {
    if (live.contains(sample)) {
      sample.isDropped = true;
      long count = drops.merge(Site.of(sample), 1L, Long::sum);
      if (Long.toString(count).matches("10*")) {
        Faults.log(
            "A buffer of %s, owned by %s, was dropped without a close%s. The %s keeps its memory."
                .formatted(
                    Bytes.format(sample.byteSize),
                    sample.owner,
                    count > 1 ? ", as " + count + " from this place have been" : "",
                    sample.quota),
            sample.asThrowable());
      }
    }
  }
}
