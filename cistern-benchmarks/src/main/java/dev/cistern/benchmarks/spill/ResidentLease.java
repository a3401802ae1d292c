package dev.cistern.benchmarks.spill;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.cistern.Lease;
import java.util.function.Supplier;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.infra.Blackhole;

/// One operation leases data that is in memory, writes one byte, and closes the lease.
@State(Scope.Thread)
@SuppressWarnings("NullAway.Init") // JMH calls the setup.
public class ResidentLease {
  private static final int BYTES = 1 << 20;

  private Supplier<Lease> data;

  @Setup
  public void start(SpillFixture fixture) {
    data =
        fixture.isStore()
            ? fixture.closeAtTearDown(fixture.overDisk(BYTES).build()).allocate(BYTES)::write
            : fixture.closeAtTearDown(fixture.pool(BYTES).allocate(BYTES))::lease;
  }

  @Benchmark
  public void run(Blackhole sink) {
    try (Lease lease = data.get()) {
      lease.segment().set(JAVA_BYTE, 0, (byte) 1);
      sink.consume(lease);
    }
  }
}
