package dev.cistern.testing;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** Runs a class in a JVM of its own, for tests of what affects a whole JVM. */
public final class ChildJvm {
  private ChildJvm() {}

  /** Fails, with the program's output, unless it ends well within 100 seconds. */
  public static void run(Path folder, List<String> options, Class<?> main, String... arguments)
      throws IOException, InterruptedException {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(options);
    command.addAll(
        List.of(
            "-ea",
            "-XX:MaxJavaStackTraceDepth=25",
            "-XX:ErrorFile=" + folder.resolve("crash"),
            "--enable-native-access=ALL-UNNAMED",
            "-cp",
            System.getProperty("java.class.path"),
            main.getName()));
    command.addAll(List.of(arguments));
    Path output = folder.resolve("output");
    Process process =
        new ProcessBuilder(command)
            .redirectErrorStream(true)
            .redirectOutput(output.toFile())
            .start();
    try {
      assertThat(process.waitFor(Duration.ofSeconds(100)) && process.exitValue() == 0)
          .as(Files.readString(output))
          .isTrue();
    } finally {
      process.destroyForcibly();
    }
  }
}
