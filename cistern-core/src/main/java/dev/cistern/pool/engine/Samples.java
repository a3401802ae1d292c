package dev.cistern.pool.engine;

import dev.cistern.internal.Bytes;
import java.lang.ref.Cleaner;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;

/// A pool's live buffers whose stacks were taken. It reports those that are dropped.
///
/// A dropped buffer is not freed: its address may still be in use.
final class Samples {
  /// The buffers of one owner that were allocated at one place.
  private record Site(String owner, List<StackTraceElement> stack) {
    static Site of(Sample sample) {
      return new Site(sample.owner, sample.stack());
    }
  }

  /// Its thread starts with the first sample.
  private static final class Alarms {
    static final Cleaner CLEANER = Cleaner.create();
  }

  private final Set<Sample> live = ConcurrentHashMap.newKeySet(1);
  private final Map<Site, Long> drops = new ConcurrentHashMap<>(1);

  Sample take(Handle handle, Account account, String owner) {
    Sample sample = new Sample(account, owner, handle.byteSize());
    sample.alarm = Alarms.CLEANER.register(handle, () -> reportIfLive(sample));
    live.add(sample);
    return sample;
  }

  void forget(Sample sample) {
    live.remove(sample);
    if (sample.alarm != null) {
      sample.alarm.clean();
    }
  }

  /// Words the places that hold the most within an account, or returns "" if none is known.
  String describe(Account within, int mostSites) {
    Map<Site, List<Sample>> bySite =
        live.stream()
            .filter(sample -> sample.account.isWithin(within))
            .collect(Collectors.groupingBy(Site::of));
    String words =
        bySite.entrySet().stream()
            .map(site -> Map.entry(tallyOf(site.getValue()), site))
            .sorted(Comparator.comparingLong(tallied -> -tallied.getKey().bytes()))
            .limit(mostSites)
            .map(tallied -> describe(tallied.getValue().getKey(), tallied.getValue().getValue()))
            .collect(Collectors.joining());
    int others = bySite.size() - mostSites;
    return others > 0 ? words + "\nSampled at " + others + " more places." : words;
  }

  private static String describe(Site site, List<Sample> samples) {
    long dropped = samples.stream().filter(sample -> sample.isDropped).count();
    return "\nSampled: %s%s, the oldest allocated at %s%s"
        .formatted(
            Holders.word(Map.entry(site.owner(), tallyOf(samples))),
            dropped > 0 ? " (" + dropped + " dropped without a close)" : "",
            samples.stream()
                .map(sample -> sample.time)
                .min(Comparator.naturalOrder())
                .orElseThrow(),
            site.stack().stream().map(frame -> "\n\tat " + frame).collect(Collectors.joining()));
  }

  private static Tally tallyOf(List<Sample> samples) {
    return new Tally(samples.stream().mapToLong(sample -> sample.byteSize).sum(), samples.size());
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
                    sample.account),
            sample.asThrowable());
      }
    }
  }
}
