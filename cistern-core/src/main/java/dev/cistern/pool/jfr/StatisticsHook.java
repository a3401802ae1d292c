package dev.cistern.pool.jfr;

import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import jdk.jfr.FlightRecorder;
import jdk.jfr.FlightRecorderListener;
import org.jspecify.annotations.Nullable;

/// Has the flight recorder ask the open pools for their figures. It is registered only while a pool
/// is open, since the recorder would otherwise keep Cistern's class loader alive.
final class StatisticsHook implements FlightRecorderListener, Runnable {
  /// A pool that is dropped without a close can still be collected.
  private static final Map<Recorder, Boolean> OPEN_POOLS = new WeakHashMap<>();

  /// Guards `registered`. The recorder's callbacks never take it, because the recorder calls them
  /// under the locks that registering takes.
  private static final Object REGISTRATION = new Object();

  private static @Nullable StatisticsHook registered;

  private final AtomicBoolean isPeriodic = new AtomicBoolean();
  private volatile boolean isRemoved;

  private StatisticsHook() {}

  static void add(Recorder pool) {
    synchronized (REGISTRATION) {
      synchronized (OPEN_POOLS) {
        OPEN_POOLS.put(pool, true);
      }
      if (registered == null) {
        registered = new StatisticsHook();
        // Adding the periodic event outright would start the recorder in every program.
        FlightRecorder.addListener(registered);
      }
    }
  }

  static void remove(Recorder pool) {
    synchronized (REGISTRATION) {
      boolean wasLast;
      synchronized (OPEN_POOLS) {
        OPEN_POOLS.remove(pool);
        wasLast = OPEN_POOLS.isEmpty();
      }
      if (wasLast && registered != null) {
        registered.unregister();
        registered = null;
      }
    }
  }

  @Override
  public void recorderInitialized(FlightRecorder recorder) {
    if (!isPeriodic.getAndSet(true)) {
      FlightRecorder.addPeriodicEvent(Events.Statistics.class, this);
      if (isRemoved) {
        FlightRecorder.removePeriodicEvent(this);
      }
    }
  }

  @Override
  public void run() {
    List<Recorder> pools;
    synchronized (OPEN_POOLS) {
      pools = List.copyOf(OPEN_POOLS.keySet());
    }
    pools.forEach(Recorder::recordStatistics);
  }

  private void unregister() {
    isRemoved = true;
    FlightRecorder.removeListener(this);
    if (isPeriodic.get()) {
      FlightRecorder.removePeriodicEvent(this);
    }
  }
}
