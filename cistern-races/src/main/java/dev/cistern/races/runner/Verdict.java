package dev.cistern.races.runner;

import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import org.openjdk.jcstress.infra.collectors.TestResult;
import org.openjdk.jcstress.infra.grading.GradingResult;
import org.openjdk.jcstress.infra.grading.TestGrading;

/// The result of one test. `evidence` is the forbidden outcomes or the error, if there were any.
record Verdict(Kind kind, long samples, long forbiddenSamples, String evidence) {
  enum Kind {
    PASSED,
    /// The test saw a forbidden outcome, threw or hung.
    FAILED,
    /// The test has no result, or its JVM broke. That says nothing about the code, either way.
    NOT_RUN
  }

  static final Verdict NO_RESULT = new Verdict(Kind.NOT_RUN, 0, 0, "no result");

  static Verdict of(TestResult result) {
    return switch (result.status()) {
      case NORMAL -> ofOutcomes(result);
      case TEST_ERROR, CHECK_TEST_ERROR, TIMEOUT_ERROR -> ofError(Kind.FAILED, result);
      case VM_ERROR, API_MISMATCH -> ofError(Kind.NOT_RUN, result);
    };
  }

  /// A change that spoils every sample is a plain bug, and shows nothing about timing.
  boolean showsARace() {
    return kind == Kind.FAILED && (samples == 0 || forbiddenSamples < samples);
  }

  @Override
  public String toString() {
    return samples == 0
        ? evidence
        : String.format(
                Locale.ROOT, "%,d of %,d samples forbidden %s", forbiddenSamples, samples, evidence)
            .strip();
  }

  private static Verdict ofOutcomes(TestResult result) {
    if (result.getTotalCount() == 0) {
      return NO_RESULT;
    }
    List<GradingResult> forbidden =
        result.grading().gradingResults.values().stream()
            .filter(
                outcome -> outcome.count > 0 && !TestGrading.passed(outcome.expect, outcome.count))
            .toList();
    return new Verdict(
        forbidden.isEmpty() ? Kind.PASSED : Kind.FAILED,
        result.getTotalCount(),
        forbidden.stream().mapToLong(outcome -> outcome.count).sum(),
        forbidden.stream().map(outcome -> "[" + outcome.id + "]").collect(Collectors.joining(" ")));
  }

  private static Verdict ofError(Kind kind, TestResult result) {
    return new Verdict(
        kind,
        0,
        0,
        result.status()
            + ": "
            + result.getMessages().stream().limit(2).collect(Collectors.joining(": ")));
  }
}
