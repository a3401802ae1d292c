package dev.cistern.benchmarks.workloads;

import dev.cistern.benchmarks.contenders.Contender;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.infra.Blackhole;

/// Many short-lived virtual threads each allocate, write and free a number of times, and yield
/// halfway.
///
/// One operation is one such cycle. Its time is the wall clock's over all cores, and includes its
/// share of starting the thread, which is the same for every contender.
@State(Scope.Thread)
@SuppressWarnings("NullAway.Init") // JMH calls the setup.
public class VirtualThreads {
  /// About what a thread that serves one request might do.
  public static final int CYCLES_PER_THREAD = 100;

  @Param("10000")
  public int threads;

  @Param("256")
  public int byteSize;

  private Contender contender;

  @Setup
  public void start(SharedContender sharedContender) {
    contender = sharedContender.attach();
  }

  @Benchmark
  public void run(Blackhole sink) throws InterruptedException, ExecutionException {
    try (ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
      List<Future<?>> tasks = new ArrayList<>(threads);
      for (int started = 0; started < threads; started++) {
        tasks.add(executor.submit(() -> serve(sink)));
      }
      for (Future<?> task : tasks) {
        task.get();
      }
    }
  }

  @SuppressWarnings("ThreadPriorityCheck") // The yield lets the thread change its carrier.
  private void serve(Blackhole sink) {
    for (int cycle = 0; cycle < CYCLES_PER_THREAD; cycle++) {
      if (cycle == CYCLES_PER_THREAD / 2) {
        Thread.yield();
      }
      contender.cycle(byteSize, sink);
    }
  }
}
