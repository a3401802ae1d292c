package dev.cistern.onnxruntime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.Request;
import dev.cistern.tensor.Tensor;
import dev.cistern.testing.Threads;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** A thousand requests at once, which together need twelve times the limit. */
final class LoadTest extends Rig {
  private static final int REQUESTS = 1000;

  @Test
  void requestsThatWaitAllGetRightResults() throws Exception {
    CountDownLatch begun = new CountDownLatch(REQUESTS);
    int served =
        served(
            index ->
                () -> {
                  begun.countDown();
                  return serve(index, Duration.ofMinutes(1), () -> {}, begun);
                });
    assertThat(served).isEqualTo(REQUESTS);
    assertThat(pool.stats().peakHeldBytes()).isBetween(LIMIT_BYTES / 2, LIMIT_BYTES);
  }

  @Test
  void overloadIsRefusedAndNothingGrows() throws Exception {
    CountDownLatch answered = new CountDownLatch(REQUESTS);
    int served =
        served(
            index ->
                () -> {
                  try {
                    return serve(index, Duration.ZERO, answered::countDown, answered);
                  } catch (MemoryExhaustedException _) {
                    answered.countDown();
                    return false;
                  }
                });
    assertThat(served).isBetween(10, REQUESTS / 2);
    assertThat(pool.stats().peakHeldBytes()).isBetween(LIMIT_BYTES / 2, LIMIT_BYTES);
    assertThat(pool.stats().liveBuffers()).isZero();
  }

  private static int served(IntFunction<Callable<Boolean>> request) throws Exception {
    int served = 0;
    for (Threads.Started<Boolean> started :
        IntStream.range(0, REQUESTS)
            .mapToObj(index -> Threads.start(Thread.ofVirtual(), request.apply(index)))
            .toList()) {
      served += started.result() ? 1 : 0;
    }
    return served;
  }

  /** Those that get memory keep it until {@code gate} opens, so that the pool does fill. */
  private boolean serve(int index, Duration patience, Runnable admitted, CountDownLatch gate)
      throws Exception {
    int rows = 1 + index % 64;
    List<MemoryBuffer> both =
        pool.allocateAll(
            List.of(Request.of(inputOf(rows).byteSize()), Request.of(outputOf(rows).byteSize())),
            patience);
    try (Tensor x = Tensor.of(inputOf(rows), both.get(0));
        Tensor y = Tensor.of(outputOf(rows), both.get(1))) {
      both.forEach(MemoryBuffer::close);
      float[] values = fill(x, index);
      admitted.run();
      gate.await();
      CisternOnnx.run(session, Map.of("x", x), Map.of("y", y));
      assertThat(floatsOf(y)).isEqualTo(Models.layerOf(values));
      return true;
    }
  }
}
