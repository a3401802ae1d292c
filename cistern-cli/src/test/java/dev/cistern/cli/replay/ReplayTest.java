package dev.cistern.cli.replay;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.cistern.cli.Recording;
import dev.cistern.cli.device.Stamper;
import dev.cistern.cli.output.Failure;
import dev.cistern.host.Host;
import dev.cistern.pool.MemoryPool;
import dev.cistern.pool.Strategy;
import dev.cistern.spi.Block;
import dev.cistern.spi.MemoryResource;
import dev.cistern.trace.Trace;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ReplayTest {
  /// A broken backend: every block is the same memory.
  private static final class OverlappingMemory implements MemoryResource {
    private record Range(long address, long byteSize) implements Block {}

    private final MemorySegment only = Arena.ofAuto().allocate(1 << 20, 4096);

    @Override
    public Block allocate(long byteSize, long byteAlignment) {
      return new Range(only.address(), byteSize);
    }

    @Override
    public void free(Block block) {}

    @Override
    public boolean isHostAccessible() {
      return true;
    }

    @Override
    public boolean isDeviceAccessible() {
      return false;
    }
  }

  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource({"1, true", "5, false", "100000, true", "100000, false"})
  void overlappingMemoryFailsTheCheck(long byteSize, boolean freedInTheTrace) throws Exception {
    Recording recording = new Recording().allocate(byteSize).allocate(byteSize);
    Trace trace = Trace.read((freedInTheTrace ? recording.free(0) : recording).writeIn(folder));
    try (MemoryPool pool =
            MemoryPool.builder(new OverlappingMemory()).strategy(Strategy.passThrough()).build();
        Replay replay = new Replay(trace, pool, Long.MAX_VALUE, Stamper.HOST)) {
      assertThatThrownBy(() -> replay.runPass((_, _) -> {}))
          .hasMessageContainingAll("Buffer 0", "overwritten at offset 0")
          .isInstanceOfSatisfying(Failure.class, e -> assertThat(e.exitStatus()).isEqualTo(3));
    }
  }

  @Test
  void thePoolSeesTheTracesPeakAndEachPassLeavesNothingLive() throws Exception {
    Trace trace = Trace.read(Recording.random(3).writeIn(folder));
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).build();
        Replay replay = new Replay(trace, pool, Long.MAX_VALUE, Stamper.HOST)) {
      for (int pass = 0; pass < 2; pass++) {
        List<Long> liveBytes = new ArrayList<>();
        replay.runPass((_, _) -> liveBytes.add(pool.stats().liveBytes()));
        assertThat(liveBytes.stream().max(Long::compare)).contains(trace.peakLiveBytes());
        assertThat(liveBytes.getLast()).isPositive();
        assertThat(pool.stats().liveBuffers()).isZero();
      }
    }
  }
}
