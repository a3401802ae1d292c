package dev.cistern.trace;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/// Numbers the owners and stacks of one file, so that each is kept once. Not thread-safe.
final class CallSites {
  /// The number of the site with no owner and no stack.
  static final int UNKNOWN = 0;

  record Site(String owner, List<String> stack) {}

  private final List<Site> sites = new ArrayList<>();
  private final Map<Site, Integer> numbers = new HashMap<>();
  private final Map<String, String> namesByText = new HashMap<>();

  CallSites() {
    number("", List.of());
  }

  /// `stack` has the innermost frame first.
  int number(String owner, List<String> stack) {
    List<String> frames = stack.stream().limit(Limits.MAX_STACK_FRAMES).map(this::name).toList();
    return numbers.computeIfAbsent(
        new Site(name(owner), frames),
        site -> {
          sites.add(site);
          return sites.size() - 1;
        });
  }

  Site get(int number) {
    return sites.get(number);
  }

  private String name(String text) {
    return namesByText.computeIfAbsent(text, Limits::name);
  }
}
