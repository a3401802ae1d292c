package dev.cistern.examples;

import dev.cistern.Allocator;
import dev.cistern.MemoryBuffers;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.Request;
import dev.cistern.host.Host;
import dev.cistern.pool.MemoryPool;
import dev.cistern.tensor.DataType;
import dev.cistern.tensor.Tensor;
import dev.cistern.tensor.TensorSpec;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/// Serves a burst of requests on virtual threads, under one limit. Each request has a quota, waits
/// for room until its deadline, and is shed if none comes.
public final class InferenceExample {
  private static final long LIMIT_BYTES = 8L << 20;
  private static final long QUOTA_BYTES = 2L << 20;
  private static final int FEATURES = 1024;
  private static final Duration DEADLINE = Duration.ofMillis(300);
  private static final Duration MODEL_TIME = Duration.ofMillis(50);

  private enum Outcome {
    SERVED,
    SHED,
    REJECTED
  }

  private InferenceExample() {}

  /// Sends 200 requests at once, of which every 50th is too large for its quota.
  public static void main(String[] args) throws InterruptedException, ExecutionException {
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).limit(LIMIT_BYTES).build();
        ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
      List<Future<Outcome>> replies = new ArrayList<>();
      for (int i = 0; i < 200; i++) {
        int id = i;
        replies.add(threads.submit(() -> serve(pool, id, id % 50 == 0 ? 384 : 128)));
      }
      Map<Outcome, Integer> counts = new EnumMap<>(Outcome.class);
      for (Future<Outcome> reply : replies) {
        counts.merge(reply.get(), 1, Integer::sum);
      }
      check(counts.containsKey(Outcome.SERVED), "nothing was served");
      check(counts.getOrDefault(Outcome.REJECTED, 0) == 4, "a quota was passed");
      check(pool.stats().peakHeldBytes() <= LIMIT_BYTES, "the limit was passed");
      System.out.println(counts + ", at most " + pool.stats().peakHeldBytes() + " bytes held");
    }
  }

  private static Outcome serve(Allocator pool, int id, int rows) throws InterruptedException {
    TensorSpec spec = TensorSpec.of(DataType.FLOAT32, rows, FEATURES);
    Request request = Request.of(spec.byteSize());
    // Both or neither, so that no request holds its input while it waits for its output.
    try (Allocator quota = pool.child("request-" + id, QUOTA_BYTES);
        MemoryBuffers both = quota.allocateAll(List.of(request, request), DEADLINE)) {
      Tensor input = Tensor.adopt(spec, both.get(0));
      Tensor output = Tensor.adopt(spec, both.get(1));
      float[] values = new float[rows * FEATURES];
      Arrays.fill(values, id);
      input.copyFrom(values);
      infer(input, output);
      float[] answer = new float[values.length];
      output.copyTo(answer);
      check(Arrays.equals(answer, values), "a request got the wrong answer");
      return Outcome.SERVED;
    } catch (MemoryExhaustedException refusal) {
      return refusal.reason() == MemoryExhaustedException.Reason.TOO_LARGE
          ? Outcome.REJECTED // A retry cannot help.
          : Outcome.SHED;
    }
  }

  /// Stands in for a model: a slow identity.
  private static void infer(Tensor input, Tensor output) throws InterruptedException {
    Thread.sleep(MODEL_TIME);
    input.copyTo(output);
  }

  private static void check(boolean holds, String failure) {
    if (!holds) {
      throw new AssertionError(failure);
    }
  }
}
