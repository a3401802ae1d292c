package dev.cistern.trace;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/// When each operator, annotation and Python function of a profile ran. Not thread-safe.
///
/// A buffer's stack is the spans that its thread was in. Its owner is the outermost operator, since
/// the innermost is nearly always `aten::empty`; outside any operator, it is the innermost span.
final class Spans {
  private static final Set<String> OPERATORS = Set.of("cpu_op", "Operator");
  private static final Set<String> OTHERS = Set.of("user_annotation", "python_function");

  private static final String AUTOGRAD_PREFIX = "autograd::engine::evaluate_function: ";

  /// A built-in method is named with its object's address, which would make every call a new name.
  private static final Pattern OBJECT_ADDRESS = Pattern.compile(" at 0x\\p{XDigit}+");

  private record Label(String name, boolean isOperator) {}

  /// A span that the sweep is in.
  private static final class Open {
    final Label label;
    final long endNanos;
    final @Nullable Open outer;
    final @Nullable Label outermostOperator;
    int site = Sites.UNKNOWN;

    Open(Label label, long endNanos, @Nullable Open outer) {
      this.label = label;
      this.endNanos = endNanos;
      this.outer = outer;
      Label operator = outer == null ? null : outer.outermostOperator;
      outermostOperator = operator == null && label.isOperator ? label : operator;
    }
  }

  private final Sites sites;
  private final List<Label> labels = new ArrayList<>();
  private final Map<Label, Integer> labelNumbers = new HashMap<>();
  private final Column starts = new Column();
  private final Column durations = new Column();
  private final Column threads = new Column();
  private final Column labelsBySpan = new Column();
  private int count;
  private int @Nullable [] order;

  Spans(Sites sites) {
    this.sites = sites;
  }

  static boolean isKept(String category) {
    return OPERATORS.contains(category) || OTHERS.contains(category);
  }

  void add(int thread, String category, String name, long startNanos, long endNanos)
      throws FormatException {
    if (count == Limits.EVENTS) {
      throw Limits.exceeded(Limits.EVENTS, "operators");
    }
    String shortName = name.contains(" at 0x") ? OBJECT_ADDRESS.matcher(name).replaceAll("") : name;
    int label =
        labelNumbers.computeIfAbsent(
            new Label(Limits.cut(shortName, Limits.NAME_CHARS), OPERATORS.contains(category)),
            fresh -> {
              labels.add(fresh);
              return labels.size() - 1;
            });
    starts.set(count, startNanos);
    durations.set(count, endNanos - startNanos);
    threads.set(count, thread);
    labelsBySpan.set(count++, label);
  }

  /// Replaces the thread that each allocation has in place of a site with its site, and returns
  /// `rowsByTime`.
  int[] attribute(EventLog log, int[] rowsByTime) {
    int[] spans = outerFirst();
    Map<Long, @Nullable Open> innermostByThread = new HashMap<>();
    int next = 0;
    for (int row : rowsByTime) {
      if (log.kind(row) != EventLog.Kind.ALLOCATE) {
        continue;
      }
      long nanos = log.times.get(row);
      for (; next < spans.length && starts.get(spans[next]) <= nanos; next++) {
        int span = spans[next];
        long start = starts.get(span);
        long end = start + durations.get(span);
        // One that ends as this starts came before it, unless this takes no time.
        Open outer = lasting(innermostByThread.get(threads.get(span)), Math.min(start + 1, end));
        innermostByThread.put(
            threads.get(span), new Open(labels.get((int) labelsBySpan.get(span)), end, outer));
      }
      long thread = log.siteNumbers.get(row);
      Open innermost = lasting(innermostByThread.get(thread), nanos);
      innermostByThread.put(thread, innermost);
      log.siteNumbers.set(row, innermost == null ? Sites.UNKNOWN : site(innermost));
    }
    return rowsByTime;
  }

  private int[] outerFirst() {
    if (order == null) {
      int[] longestFirst =
          Column.sorted(IntStream.range(0, count).toArray(), span -> -durations.get(span));
      order = Column.sorted(longestFirst, starts::get);
    }
    return order;
  }

  /// Returns the innermost span, from `open` outwards, that has not ended before `nanos`.
  private static @Nullable Open lasting(@Nullable Open open, long nanos) {
    Open span = open;
    while (span != null && span.endNanos < nanos) {
      span = span.outer;
    }
    return span;
  }

  private int site(Open innermost) {
    if (innermost.site == Sites.UNKNOWN) {
      List<String> stack = new ArrayList<>();
      for (Open span = innermost;
          span != null && stack.size() < Limits.STACK_FRAMES;
          span = span.outer) {
        stack.add(span.label.name);
      }
      Label owner =
          innermost.outermostOperator == null ? innermost.label : innermost.outermostOperator;
      innermost.site = sites.number(owner.name.replace(AUTOGRAD_PREFIX, ""), stack);
    }
    return innermost.site;
  }
}
