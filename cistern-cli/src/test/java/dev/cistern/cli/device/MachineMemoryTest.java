package dev.cistern.cli.device;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;

class MachineMemoryTest {
  private static final List<String> MEMINFO =
      List.of("MemTotal:  262144 kB", "MemFree:  1024 kB", "MemAvailable:   65536 kB");

  @Test
  void whatOtherProcessesHoldIsNotAvailable() {
    assertThat(MachineMemory.availableBytes(256 << 20, MEMINFO)).isEqualTo(63 << 20);
  }

  @Test
  void aSmallContainerBoundsALargeMachine() {
    assertThat(MachineMemory.availableBytes(64 << 10, MEMINFO)).isEqualTo(63 << 10);
  }

  @Test
  void withoutTheKernelsFigureTheTotalCounts() {
    assertThat(MachineMemory.availableBytes(64L << 30, List.of())).isEqualTo(63L << 30);
  }
}
