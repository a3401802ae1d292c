package dev.cistern.cli.output;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.PrintWriter;
import java.io.StringWriter;
import org.junit.jupiter.api.Test;

class ProgressTest {
  @Test
  void aVisibleBarReachesItsEndAndIsWiped() {
    StringWriter err = new StringWriter();
    try (Progress progress = new Progress("Working", 2, new PrintWriter(err), true)) {
      progress.step();
      progress.step();
    }
    assertThat(err.toString()).contains("Working 100%").endsWith(" \r").doesNotContain("\n");
  }
}
