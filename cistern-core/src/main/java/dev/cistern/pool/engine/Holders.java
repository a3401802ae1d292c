package dev.cistern.pool.engine;

import dev.cistern.internal.Bytes;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeSet;
import java.util.stream.Collectors;

/// Who holds some memory, largest first, in words and as values.
final class Holders {
  /// Only so many are kept, which spares a refusal the sorting of 100,000 children.
  private static final int MOST_KEPT = 100;

  private static final Comparator<Map.Entry<String, Tally>> LARGEST_FIRST =
      Comparator.comparingLong((Map.Entry<String, Tally> e) -> -e.getValue().bytes())
          .thenComparing(Map.Entry::getKey);

  private final List<Map.Entry<String, Tally>> largestFirst;
  private final int count;

  Holders(Map<String, Tally> holders) {
    TreeSet<Map.Entry<String, Tally>> largest = new TreeSet<>(LARGEST_FIRST);
    for (Map.Entry<String, Tally> holder : holders.entrySet()) {
      if (largest.size() < MOST_KEPT || LARGEST_FIRST.compare(holder, largest.last()) < 0) {
        largest.add(holder);
      }
      if (largest.size() > MOST_KEPT) {
        largest.removeLast();
      }
    }
    largestFirst = List.copyOf(largest);
    count = holders.size();
  }

  static String leakReport(Account closed, Tally live) {
    return "The %s was closed with %s still live, of %d bytes: %s. They stay valid, and their memory goes back as they close."
        .formatted(
            closed,
            buffers(live.buffers()),
            live.bytes(),
            new Holders(closed.holders(live)).list(MOST_KEPT));
  }

  /// Words every holder of an account's buffers, a line each.
  static String lines(Account account, Tally live) {
    return account.holders(live).entrySet().stream()
        .sorted(LARGEST_FIRST)
        .map(holder -> "\n  " + word(holder))
        .collect(Collectors.joining());
  }

  boolean isEmpty() {
    return largestFirst.isEmpty();
  }

  Map<String, Long> bytesByName() {
    Map<String, Long> bytes = new LinkedHashMap<>();
    largestFirst.forEach(holder -> bytes.put(holder.getKey(), holder.getValue().bytes()));
    return Collections.unmodifiableMap(bytes);
  }

  /// Words the largest few, such as `kv-cache 6.1 GiB in 3,120 buffers, and 2 more`.
  String list(int mostNamed) {
    String named =
        largestFirst.stream().limit(mostNamed).map(Holders::word).collect(Collectors.joining(", "));
    int unnamed = count - mostNamed;
    return unnamed > 0 ? named + ", and " + unnamed + " more" : named;
  }

  static String word(Map.Entry<String, Tally> holder) {
    Tally tally = holder.getValue();
    return holder.getKey()
        + " "
        + Bytes.format(tally.bytes())
        + (tally.buffers() > 0 ? " in " + buffers(tally.buffers()) : "");
  }

  private static String buffers(long count) {
    return String.format(Locale.ROOT, count == 1 ? "%,d buffer" : "%,d buffers", count);
  }
}
