package dev.cistern.races.runner;

import java.io.File;
import java.io.IOException;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.openjdk.jcstress.Options;
import org.openjdk.jcstress.TestExecutor;
import org.openjdk.jcstress.infra.collectors.InProcessCollector;
import org.openjdk.jcstress.infra.collectors.TestResult;
import org.openjdk.jcstress.infra.grading.ReportUtils;
import org.openjdk.jcstress.infra.runners.TestConfig;
import org.openjdk.jcstress.infra.runners.TestList;
import org.openjdk.jcstress.os.OSSupport;
import org.openjdk.jcstress.os.Scheduler;
import org.openjdk.jcstress.os.SchedulingClass;
import org.openjdk.jcstress.os.topology.Topology;
import org.openjdk.jcstress.vm.CompileMode;

/// Runs one test at a time, each in a JVM that jcstress forks.
///
/// It drives jcstress's executor and not its command line, which probes the machine for seconds
/// before every class path, and exits with 0 even if it ran nothing.
final class JcstressDriver {
  private static final int ACTORS = 2;

  /// The actors meet before every sample: their paths differ in length, so over a longer stride
  /// they would drift apart.
  private static final String SETTINGS = "-iters 1 -strideSize 1 -strideCount 64 -time ";

  /// The two stress flags let the optimising compiler pick any order that the memory model allows.
  private static final List<String> FORK_OPTIONS =
      List.of(
          "-Xmx256m",
          "-XX:+UseSerialGC",
          "-XX:+UnlockDiagnosticVMOptions",
          "-XX:+StressLCM",
          "-XX:+StressGCM",
          "--enable-native-access=ALL-UNNAMED",
          "--sun-misc-unsafe-memory-access=allow");

  private final Options options;
  private final Scheduler scheduler;
  private final SchedulingClass placement;

  /// Probes the machine, and writes what jcstress says of it to `log`.
  ///
  /// @throws IllegalStateException if two actors cannot run at once
  JcstressDriver(int millisPerTest, Path log) throws IOException {
    PrintStream results = System.out;
    Files.createDirectories(log.getParent());
    try (PrintStream probing = new PrintStream(Files.newOutputStream(log))) {
      System.setOut(probing);
      options = new Options((SETTINGS + millisPerTest).split(" "));
      if (!options.parse()) {
        throw new IllegalStateException("jcstress refused its settings.");
      }
      OSSupport.init();
      scheduler = new Scheduler(Topology.get(), options.getCPUCount());
    } finally {
      System.setOut(results);
    }
    List<SchedulingClass> placements =
        scheduler.scheduleClasses(ACTORS, options.getCPUCount(), options.affinityMode());
    if (options.getCPUCount() < ACTORS || placements.isEmpty()) {
      throw new IllegalStateException("The race tests need two CPUs.");
    }
    placement = placements.getLast();
  }

  /// Runs a test with `overrides` first on its class path, and writes its outcomes to `report`.
  Verdict run(String test, List<Path> overrides, Path report) throws IOException {
    TestConfig fork =
        new TestConfig(
            options,
            TestList.getInfo(test),
            0,
            forkOptions(overrides),
            CompileMode.UNIFIED,
            placement);
    InProcessCollector results = new InProcessCollector();
    new TestExecutor(options.verbosity(), results, scheduler).runAll(List.of(fork));
    if (results.getTestResults().isEmpty()) {
      return Verdict.NO_RESULT;
    }
    TestResult result = results.getTestResults().iterator().next();
    Files.createDirectories(report.getParent());
    try (PrintWriter writer = new PrintWriter(Files.newBufferedWriter(report))) {
      ReportUtils.printResult(writer, result, false);
    }
    return Verdict.of(result);
  }

  /// jcstress puts these after its own `-cp`, and the last one counts.
  private static List<String> forkOptions(List<Path> overrides) {
    List<String> classPath = new ArrayList<>();
    overrides.forEach(folder -> classPath.add(folder.toString()));
    classPath.add(System.getProperty("java.class.path"));
    List<String> forkOptions = new ArrayList<>(FORK_OPTIONS);
    forkOptions.addAll(List.of("-cp", String.join(File.pathSeparator, classPath)));
    return forkOptions;
  }
}
