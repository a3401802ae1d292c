package dev.cistern.micrometer;

import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/// The meters that one binder has put in one registry.
final class Binding {
  final Tags tags;
  private final MeterRegistry registry;
  private final List<Meter> meters = new ArrayList<>();

  Binding(MeterRegistry registry, Tags tags) {
    this.registry = registry;
    this.tags = tags;
  }

  void add(Function<MeterRegistry, Meter> registration) {
    meters.add(registration.apply(registry));
  }

  void removeAll() {
    meters.forEach(registry::remove);
  }
}
