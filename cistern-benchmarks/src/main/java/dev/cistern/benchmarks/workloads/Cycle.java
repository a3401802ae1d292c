package dev.cistern.benchmarks.workloads;

import dev.cistern.benchmarks.contenders.Contender;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.infra.Blackhole;

/// One operation allocates a buffer, writes one byte and frees it.
@State(Scope.Thread)
@SuppressWarnings("NullAway.Init") // JMH calls the setup.
public class Cycle {
  /// A field, so that the compiler cannot work out the size class ahead of time.
  @Param("256")
  public int byteSize;

  private Contender contender;

  @Setup
  public void start(SharedContender sharedContender) {
    contender = sharedContender.attach();
  }

  @Benchmark
  public void run(Blackhole sink) {
    contender.cycle(byteSize, sink);
  }
}
