package dev.cistern.plan;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;

import java.util.List;
import org.junit.jupiter.api.Test;

final class OperatorGraphTest {
  private final OperatorGraph graph =
      OperatorGraph.create().buffer("x", 8, 1).buffer("h", 32, 16).buffer("y", 8, 1).input("x");

  @Test
  void aBufferLivesFromItsFirstWriterThroughItsLastUser() {
    graph.buffer("weights", 4, 1).input("weights").output("weights").output("y");
    graph.buffer("scratch", 2, 1).buffer("unused", 1, 1);
    graph.operator(List.of("x", "weights"), List.of("h"));
    graph.operator(List.of("h"), List.of("y", "scratch"));
    graph.operator(List.of("h"), List.of("h"));
    graph.operator(List.of(), List.of());
    assertThat(graph.lifetimes().buffers())
        .containsExactly(
            BufferLifetime.of("x", 0, 1, 8),
            BufferLifetime.of("h", 0, 3, 32).aligned(16),
            BufferLifetime.of("y", 1, 4, 8),
            BufferLifetime.of("weights", 0, 4, 4),
            BufferLifetime.of("scratch", 1, 2, 2),
            BufferLifetime.of("unused", 0, 0, 1));
  }

  @Test
  void aViewOfAViewExtendsItsOwnersLifeAndLiesInIt() {
    graph.view("half", "h", 16, 16).view("quarter", "half", 8, 8);
    graph.operator(List.of("x"), List.of("h"));
    graph.operator(List.of("x"), List.of("y"));
    graph.operator(List.of("quarter"), List.of("y"));
    Plan plan = Cases.STEADY.plan(graph.lifetimes());
    assertThat(plan.lifetimes().buffers())
        .hasSize(3)
        .contains(BufferLifetime.of("h", 0, 3, 32).aligned(16));
    assertThat(plan.offset("quarter")).isEqualTo(plan.offset("h") + 24);
  }

  @Test
  void aMistakeIsRefusedAndChangesNothing() {
    List<BufferLifetime> before = graph.lifetimes().buffers();
    assertThatIllegalArgumentException()
        .isThrownBy(() -> graph.operator(List.of("x", "h"), List.of("y")))
        .withMessageStartingWith("Operator 0 reads 'h'");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> graph.operator(List.of("x"), List.of("y", "typo")))
        .withMessageContaining("'typo'");
    assertThatIllegalArgumentException().isThrownBy(() -> graph.buffer("x", 8, 1));
    assertThatIllegalArgumentException().isThrownBy(() -> graph.buffer("z", 8, 3));
    assertThatIllegalArgumentException().isThrownBy(() -> graph.view("y", "x", 0, 8));
    assertThatIllegalArgumentException().isThrownBy(() -> graph.view(" z", "x", 0, 8));
    assertThatIndexOutOfBoundsException().isThrownBy(() -> graph.view("z", "x", 4, 5));
    assertThat(graph.lifetimes().buffers()).isEqualTo(before);
  }

  @Test
  void anOutputMustBeWritten() {
    assertThatIllegalStateException()
        .isThrownBy(graph.output("y")::lifetimes)
        .withMessageContaining("'y'");
  }
}
