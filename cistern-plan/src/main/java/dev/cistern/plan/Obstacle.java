package dev.cistern.plan;

import java.util.List;

/// Why no plan fits a capacity: buffers that need more than that by themselves. Immutable.
public final class Obstacle {
  private final long step;
  private final List<String> ids;
  private final String message;

  Obstacle(long step, List<String> ids, String message) {
    this.step = step;
    this.ids = List.copyOf(ids);
    this.message = message;
  }

  /// Returns the step at which these buffers hold the most.
  public long step() {
    return step;
  }

  /// Returns the buffers, largest first. They would not fit even if there were no others.
  public List<String> ids() {
    return ids;
  }

  /// Returns the reason in one line, fit to show a user.
  @Override
  public String toString() {
    return message;
  }
}
