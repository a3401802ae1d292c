package dev.cistern.benchmarks.spill;

import dev.cistern.spill.SpillStats;
import dev.cistern.spill.SpillStats.Step;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.openjdk.jmh.annotations.AuxCounters;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/// What the timed calls of an iteration moved. JMH reports the public fields.
@State(Scope.Thread)
@AuxCounters(AuxCounters.Type.EVENTS)
public class IoCounters {
  private static final Path PROCESS_IO = Path.of("/proc/self/io");

  public long calls;
  public long writtenBytes;
  public long readBytes;

  /// What the process read from a device, and so not from the page cache. Not a number if the
  /// system does not say.
  public double deviceBytes;

  private double deviceBytesBefore;

  @Setup(Level.Iteration)
  public void start() {
    calls = writtenBytes = readBytes = 0;
    deviceBytesBefore = deviceBytesSoFar();
  }

  @TearDown(Level.Iteration)
  public void stop() {
    deviceBytes = deviceBytesSoFar() - deviceBytesBefore;
  }

  void addCall(SpillStats before, SpillStats after) {
    addCall(
        after.bytes(Step.DISK_WRITE) - before.bytes(Step.DISK_WRITE),
        after.bytes(Step.DISK_READ) - before.bytes(Step.DISK_READ));
  }

  void addCall(long written, long read) {
    calls++;
    writtenBytes += written;
    readBytes += read;
  }

  private static double deviceBytesSoFar() {
    try {
      return Files.readAllLines(PROCESS_IO).stream()
          .filter(line -> line.startsWith("read_bytes:"))
          .mapToDouble(line -> Double.parseDouble(line.replaceAll("\\D", "")))
          .findFirst()
          .orElse(Double.NaN);
    } catch (IOException _) {
      return Double.NaN;
    }
  }
}
