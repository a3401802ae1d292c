package dev.cistern.benchmarks.contenders;

import io.netty.util.concurrent.DefaultThreadFactory;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/// JMH's workers as `FastThreadLocalThread`s, on which alone Netty uses its thread caches. To every
/// other contender they are ordinary threads.
public final class NettyThreadPool extends ThreadPoolExecutor {
  /// JMH finds this constructor by its signature.
  public NettyThreadPool(int threads, String prefix) {
    super(
        threads,
        threads,
        0,
        TimeUnit.SECONDS,
        new LinkedBlockingQueue<>(),
        new DefaultThreadFactory(prefix, /* daemon= */ true));
  }
}
