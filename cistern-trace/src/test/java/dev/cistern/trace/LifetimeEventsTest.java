package dev.cistern.trace;

import static dev.cistern.trace.Snapshots.events;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LifetimeEventsTest {
  @TempDir Path folder;

  @Test
  void aLifetimeEndsBeforeAnotherBeginsInTheSameStep() throws Exception {
    Trace trace = Samples.read(folder, "id,lower,upper,size\nlate,5,9,30\nearly,-2,5,20\n");
    assertThat(events(trace)).isEqualTo("+0:20 -0 +1:30 -1");
    assertThat(trace.peakLiveBytes()).isEqualTo(30);
    assertThat(Samples.owners(trace)).containsExactly("early", "late");
    assertThat(Samples.byEvent(trace, trace::time)).containsExactly(-2, 5, 5, 9);
    assertThat(trace.address(0)).isEmpty();
    assertThat(trace.notes()).isEmpty();
  }

  @Test
  void aGapSplitsItsBufferAndAPlanGivesEachPartItsOffset() throws Exception {
    Trace trace =
        Samples.read(
            folder, "id,lower,upper,size,alignment,gaps,offset\na,0,9,64,32,2-4 6-9@8:24,0\n");
    assertThat(events(trace)).isEqualTo("+0:64 -0 +1:64 -1 +2:16 -2");
    assertThat(Samples.byEvent(trace, trace::time)).containsExactly(0, 2, 4, 6, 6, 9);
    assertThat(trace.address(0)).hasValue(0);
    assertThat(trace.address(2)).hasValue(8);
    assertThat(trace.byteAlignment(0)).isEqualTo(32);
    assertThat(trace.byteAlignment(2)).isEqualTo(8);
  }

  @Test
  void whatIsLeftOutIsNoted() throws Exception {
    Trace trace = Samples.read(folder, "id,lower,upper,size,offset\na,0,2,8,64\nb,1,1,99,\n");
    assertThat(events(trace)).isEqualTo("+0:8 -0");
    assertThat(trace.address(0)).isEmpty();
    assertThat(String.join(" ", trace.notes())).contains("lifetime is empty", "Only some rows");
  }
}
