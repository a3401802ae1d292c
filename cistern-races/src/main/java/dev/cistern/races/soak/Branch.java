package dev.cistern.races.soak;

import dev.cistern.pool.Budget;

/// A budget, and the soak's own count of what is taken under it.
record Branch(Budget budget, Gauge gauge) {
  static Branch root(Judge judge, long limitBytes) {
    return new Branch(Budget.of("root", limitBytes), new Gauge(judge, "root", limitBytes, null));
  }

  Branch child(Judge judge, String name, long limitBytes) {
    return new Branch(budget.child(name, limitBytes), new Gauge(judge, name, limitBytes, gauge));
  }

  void moveLimit(long limitBytes) {
    gauge.move(budget, limitBytes);
  }
}
