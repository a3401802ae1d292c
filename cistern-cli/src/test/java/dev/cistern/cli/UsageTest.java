package dev.cistern.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.PrintWriter;
import java.io.StringWriter;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class UsageTest {
  @Test
  void noArgumentsPrintTheUsageAsAnError() {
    Outcome outcome = Outcome.of();
    assertThat(outcome.status()).isEqualTo(2);
    assertThat(outcome.out()).isEmpty();
    assertThat(outcome.err()).contains("Usage: cistern", "demo", "replay");
  }

  @ParameterizedTest
  @CsvSource({
    "--help, Exit status",
    "replay --help, pass-through",
    "demo --help, --limit",
    "--version, cistern"
  })
  void helpAndVersionAreResults(String command, String phrase) {
    Outcome outcome = Outcome.of((Object[]) command.split(" ", -1));
    assertThat(outcome.status()).isZero();
    assertThat(outcome.out()).contains(phrase);
    assertThat(outcome.err()).isEmpty();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          bogus                         | bogus
          --                            | subcommand
          replay                        | FILE
          replay a b                    | Unmatched argument
          replay a --fast               | Unknown option
          replay a --limit              | --limit
          replay a --limit lots         | is not a size
          replay a --limit -1G          | is negative
          replay a --limit 9E           | is too large
          replay a --passes 0           | not from 1 to
          replay a --passes 2000000000  | not from 1 to
          replay a --passes x           | --passes
          replay a --strategy best      | not one of auto
          replay a --device cuda        | there are host, dry, cuda:N and vulkan:N
          demo --device metal:1         | there are host, dry, cuda:N and vulkan:N
          compare a --passes 0          | not from 1 to
          report a                      | --output
          demo --device dry             | Use --device host
          """)
  void misuseGetsOneLine(String command, String phrase) {
    Outcome.of((Object[]) command.split(" ", -1)).assertFailed(2, phrase);
  }

  @Test
  void anArgumentCannotBreakTheLine() {
    Outcome.of("demo", "--limit", "1\n2").assertFailed(2, "'1 2'");
  }

  @Test
  void aResultThatCannotBeWrittenIsAFailure() {
    PrintWriter closed = new PrintWriter(new StringWriter());
    closed.close();
    StringWriter err = new StringWriter();
    assertThat(Main.run(closed, new PrintWriter(err), "--version")).isEqualTo(2);
    assertThat(err.toString()).contains("Cannot write the result");
  }
}
