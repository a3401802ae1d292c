package dev.cistern.plan;

import dev.cistern.testing.Example;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

final class DocsTest {
  static List<Example> examples() throws IOException {
    return Example.of("planning.md");
  }

  @ParameterizedTest
  @MethodSource("examples")
  void anExampleCompilesAndRuns(Example example, @TempDir Path folder) throws Exception {
    String modules =
        String.join(File.pathSeparator, "target/classes", "../cistern-core/target/classes");
    example.compileAndRun("dev.cistern.plan", modules, folder);
  }
}
