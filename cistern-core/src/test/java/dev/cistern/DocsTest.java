package dev.cistern;

import dev.cistern.testing.Example;
import java.io.IOException;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

final class DocsTest {
  static Stream<Example> examples() throws IOException {
    return Example.ofTheCore().stream();
  }

  @ParameterizedTest
  @MethodSource("examples")
  void anExampleCompilesAndRuns(Example example, @TempDir Path folder) throws Exception {
    example.compileAndRun("dev.cistern", "target/classes", folder);
  }
}
