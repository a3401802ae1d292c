package dev.cistern.examples;

import dev.cistern.MemoryBuffer;
import dev.cistern.host.Host;
import dev.cistern.micrometer.CisternMetrics;
import dev.cistern.pool.Budget;
import dev.cistern.pool.MemoryPool;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;

/// Binds a pool and its budget to a registry, and prints the meters.
final class MicrometerExample {
  void main() {
    SimpleMeterRegistry registry = new SimpleMeterRegistry();
    Budget process = Budget.of("process", 1 << 30);
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).budget(process).build()) {
      CisternMetrics.of("main", pool).bindTo(registry);
      CisternMetrics.of(process).bindTo(registry);

      try (MemoryBuffer _ = pool.allocate(4 << 20)) {
        IO.println(registry.getMetersAsString());
      }
    }
  }
}
