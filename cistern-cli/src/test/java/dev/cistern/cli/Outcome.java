package dev.cistern.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/// What a command printed, and how it ended.
public record Outcome(int status, String out, String err) {
  public static Outcome of(Object... args) {
    StringWriter out = new StringWriter();
    StringWriter err = new StringWriter();
    String[] words = Arrays.stream(args).map(String::valueOf).toArray(String[]::new);
    int status = Main.run(new PrintWriter(out), new PrintWriter(err), words);
    return new Outcome(status, out.toString(), err.toString());
  }

  /// Runs a process to its end, keeping its output in `folder`.
  public static Outcome of(ProcessBuilder command, Path folder)
      throws IOException, InterruptedException {
    Path out = folder.resolve("stdout");
    Path err = folder.resolve("stderr");
    Process process = command.redirectOutput(out.toFile()).redirectError(err.toFile()).start();
    try {
      return new Outcome(process.waitFor(), Files.readString(out), Files.readString(err));
    } finally {
      process.destroyForcibly();
    }
  }

  /// Runs a command in a JVM of its own, whose heap is as `-Xmx` reads `maxHeap`.
  static Outcome inHeap(String maxHeap, Path folder, Object... args)
      throws IOException, InterruptedException {
    return of(command("-Xmx" + maxHeap, args), folder);
  }

  /// Describes a command in a JVM of its own.
  public static ProcessBuilder command(String jvmFlag, Object... args) {
    ProcessBuilder java =
        new ProcessBuilder(
            Path.of(System.getProperty("java.home"), "bin", "java").toString(),
            jvmFlag,
            "--enable-native-access=ALL-UNNAMED",
            "--class-path=" + System.getProperty("java.class.path"),
            Main.class.getName());
    Arrays.stream(args).map(String::valueOf).forEach(java.command()::add);
    // The JVM would announce these on standard error.
    java.environment().keySet().removeAll(List.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"));
    return java;
  }

  public JsonNode json() {
    assertThat(status).as(err).isZero();
    return JsonMapper.shared().readTree(out);
  }

  public long figure(String key) {
    return json().required(key).longValue();
  }

  public void assertFailed(int expectedStatus, String... phrases) {
    assertThat(err).hasLineCount(1).contains(phrases).doesNotContain("Exception");
    assertThat(out).isEmpty();
    assertThat(status).isEqualTo(expectedStatus);
  }
}
