package dev.cistern.races.runner;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/// Runs a choice of tests, prints a line for each, and tells whether every result was the expected
/// one.
final class TestRunner {
  private final Path coreSources;
  private final Path reports;
  private final List<String> tests;
  private final JcstressDriver jcstress;

  /// @throws IllegalStateException if a test has no planted race, or one no longer fits the source
  TestRunner(Path root, List<String> tests, int millisPerTest) throws IOException {
    coreSources = root.resolve("cistern-core/src/main/java/dev/cistern");
    reports = root.resolve("cistern-races/target/reports");
    this.tests = tests;
    checkPlants();
    System.err.println("Reports go to " + reports);
    jcstress = new JcstressDriver(millisPerTest, reports.resolve("machine.txt"));
  }

  /// Tells whether every test passes on the core as it is.
  boolean runOnRealCode() throws IOException {
    boolean allPassed = true;
    for (String test : tests) {
      Verdict verdict = jcstress.run(test, List.of(), reportOf("real", test));
      boolean passed = verdict.kind() == Verdict.Kind.PASSED;
      print(passed ? "ok" : "FAILED", test, verdict);
      allPassed &= passed;
    }
    return allPassed;
  }

  /// Tells whether every test fails on each race that it is listed against.
  boolean runOnPlantedRaces() throws IOException {
    boolean allCaught = true;
    for (Plant plant : Plants.all()) {
      List<String> chosen = plant.tests().stream().filter(tests::contains).toList();
      if (!chosen.isEmpty()) {
        allCaught &= isCaught(plant, chosen);
      }
    }
    return allCaught;
  }

  private boolean isCaught(Plant plant, List<String> chosen) throws IOException {
    System.out.println(plant.name());
    Path classes = Files.createTempDirectory("cistern-planted");
    try {
      plant.compileInto(classes, coreSources);
      boolean allCaught = true;
      for (String test : chosen) {
        Verdict verdict = jcstress.run(test, List.of(classes), reportOf(plant.name(), test));
        print(verdict.showsARace() ? "caught" : "MISSED", test, verdict);
        allCaught &= verdict.showsARace();
      }
      return allCaught;
    } finally {
      delete(classes);
    }
  }

  /// Checks that every planted race still applies to the source. This is fast, so it runs every
  /// time, and a planted race cannot go stale unnoticed.
  private void checkPlants() throws IOException {
    List<String> unproven = new ArrayList<>(tests);
    for (Plant plant : Plants.all()) {
      plant.applyTo(coreSources);
      unproven.removeAll(plant.tests());
    }
    if (!unproven.isEmpty()) {
      throw new IllegalStateException("Plants has no race for " + unproven + ": add one.");
    }
  }

  private Path reportOf(String folder, String test) {
    return reports.resolve(folder, simpleName(test) + ".txt");
  }

  private static void print(String word, String test, Verdict verdict) {
    System.out.printf("  %-6s  %-44s  %s%n", word, simpleName(test), verdict);
  }

  private static String simpleName(String test) {
    return test.substring(test.lastIndexOf('.') + 1);
  }

  private static void delete(Path folder) throws IOException {
    try (Stream<Path> paths = Files.walk(folder)) {
      for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
        Files.delete(path);
      }
    }
  }
}
