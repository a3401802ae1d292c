package dev.cistern.races.soak;

import java.io.IOException;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.SplittableRandom;

/// The command line of `./soak`.
public final class Main {
  private static final String USAGE =
      """
      Usage: ./soak [--seed N] [--duration 20s]
        --seed N       fixes the pools' shapes and each thread's choices (default: a random one)
        --duration T   a whole number with s, m or h, from 5s to 24h (default 20s)
      Exit status: 0 passed, 1 failed, 2 could not run.
      """;

  private static final Duration MIN_DURATION = Duration.ofSeconds(5);
  private static final Duration MAX_DURATION = Duration.ofHours(24);

  private Main() {}

  public static void main(String[] arguments) throws IOException, InterruptedException {
    long seed = new SplittableRandom().nextLong(1_000_000_000);
    Duration duration = Duration.ofSeconds(20);
    for (Iterator<String> rest = List.of(arguments).iterator(); rest.hasNext(); ) {
      String argument = rest.next();
      switch (argument) {
        case "--help" -> {
          System.out.print(USAGE);
          return;
        }
        case "--seed" -> seed = parseSeed(rest.hasNext() ? rest.next() : "");
        case "--duration" -> duration = parseDuration(rest.hasNext() ? rest.next() : "");
        default -> refuse("Unexpected argument: " + argument + "\n" + USAGE);
      }
    }
    if (!ProcFs.isReadable()) {
      refuse("The soak needs Linux: it reads resident memory and open files from /proc.");
    }
    new Soak(seed, duration).run();
  }

  private static long parseSeed(String text) {
    if (!text.matches("-?[0-9]{1,18}")) {
      refuse("--seed takes a whole number of up to 18 digits.");
    }
    return Long.parseLong(text);
  }

  private static Duration parseDuration(String text) {
    Duration duration =
        text.matches("[0-9]{1,6}[smh]") ? Duration.parse("PT" + text) : Duration.ZERO;
    if (duration.compareTo(MIN_DURATION) < 0 || duration.compareTo(MAX_DURATION) > 0) {
      refuse("--duration takes a time from 5s to 24h, such as 20s or 20m.");
    }
    return duration;
  }

  private static void refuse(String why) {
    System.err.println(why);
    System.exit(2);
  }
}
