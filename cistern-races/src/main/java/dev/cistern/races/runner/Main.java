package dev.cistern.races.runner;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.List;
import org.openjdk.jcstress.infra.runners.TestList;

/// The command line of `./races`.
public final class Main {
  /// About the first half second of a test runs slowly, while the JVM compiles it.
  private static final int DEFAULT_MILLIS = 1500;

  private static final String USAGE =
      """
      Usage: ./races [--planted] [--millis N] [NAME]
        --planted    plant races in a copy of the core, and fail unless the tests catch them
        --millis N   stress each test for this long (default %d)
        NAME         run only the tests whose package or class name contains this
      Exit status: 0 all as it should be, 1 a test failed or missed its race, 2 could not run.
      """
          .formatted(DEFAULT_MILLIS);

  private Main() {}

  public static void main(String[] arguments) {
    try {
      System.exit(run(arguments) ? 0 : 1);
    } catch (IllegalArgumentException | IllegalStateException refusal) {
      System.err.println(refusal.getMessage());
      System.exit(2);
    } catch (IOException fault) {
      System.err.println(fault);
      System.exit(2);
    }
  }

  private static boolean run(String[] arguments) throws IOException {
    boolean planted = false;
    int millis = DEFAULT_MILLIS;
    String name = "";
    for (Iterator<String> rest = List.of(arguments).iterator(); rest.hasNext(); ) {
      String argument = rest.next();
      switch (argument) {
        case "--help" -> {
          System.out.print(USAGE);
          return true;
        }
        case "--planted" -> planted = true;
        case "--millis" -> millis = parseMillis(rest.hasNext() ? rest.next() : "");
        default -> {
          if (argument.startsWith("-") || !name.isEmpty()) {
            throw new IllegalArgumentException("Unexpected argument: " + argument + "\n" + USAGE);
          }
          name = argument;
        }
      }
    }
    TestRunner runner =
        new TestRunner(Path.of(System.getProperty("cistern.root", ".")), testsNamed(name), millis);
    return planted ? runner.runOnPlantedRaces() : runner.runOnRealCode();
  }

  private static int parseMillis(String text) {
    if (!text.matches("[1-9][0-9]{0,7}")) {
      throw new IllegalArgumentException("--millis takes a number from 1 to 99999999.");
    }
    return Integer.parseInt(text);
  }

  private static List<String> testsNamed(String name) {
    List<String> tests =
        TestList.tests().stream().filter(test -> test.contains(name)).sorted().toList();
    if (tests.isEmpty()) {
      throw new IllegalArgumentException("No test has \"" + name + "\" in its name.");
    }
    return tests;
  }
}
