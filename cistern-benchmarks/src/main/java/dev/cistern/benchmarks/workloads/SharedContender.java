package dev.cistern.benchmarks.workloads;

import dev.cistern.benchmarks.contenders.Contender;
import dev.cistern.benchmarks.contenders.Entrant;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/// The one contender of a fork, which all its threads share.
@State(Scope.Benchmark)
@SuppressWarnings("NullAway.Init") // JMH sets the parameters, and then calls the setup.
public class SharedContender {
  @Param("CISTERN")
  public Entrant entrant;

  private final Queue<Runnable> cleanups = new ConcurrentLinkedQueue<>();
  private Contender contender;

  @Setup
  public void open() {
    contender = entrant.open();
  }

  /// Returns the contender, made ready for the calling thread.
  Contender attach() {
    contender.attachThread();
    return contender;
  }

  /// JMH does not order one thread's teardown before a shared one, so buffers are freed from here.
  void beforeClosing(Runnable cleanup) {
    cleanups.add(cleanup);
  }

  @TearDown
  public void close() {
    cleanups.forEach(Runnable::run);
    contender.close();
  }
}
