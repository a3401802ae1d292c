package dev.cistern.benchmarks.pressure;

import dev.cistern.Allocator;
import dev.cistern.MemoryBuffer;
import dev.cistern.MemoryExhaustedException;
import dev.cistern.benchmarks.contenders.Entrant;
import dev.cistern.host.Host;
import dev.cistern.pool.MemoryPool;
import java.util.Arrays;
import java.util.SplittableRandom;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/// One operation has a request refused in a pool whose children each hold a buffer. First one child
/// replaces its buffer, so that the largest owners cannot simply be remembered.
@State(Scope.Thread)
@SuppressWarnings("NullAway.Init") // JMH calls the setup.
public class RefusalAmongChildren {
  private static final long LIMIT_BYTES = 256L << 20;
  private static final int MAX_BUFFER_BYTES = 256;

  @Param("CISTERN")
  public Entrant entrant;

  @Param("1000")
  public int children;

  private final SplittableRandom random = new SplittableRandom(1);
  private MemoryPool pool;
  private Allocator[] allocators;
  private MemoryBuffer[] buffers;

  @Setup
  public void start() {
    pool = MemoryPool.builder(Host.memory()).limit(LIMIT_BYTES).build();
    allocators = new Allocator[children];
    buffers = new MemoryBuffer[children];
    Arrays.setAll(allocators, index -> pool.child("task-" + index, MAX_BUFFER_BYTES));
    Arrays.setAll(buffers, this::allocateIn);
  }

  @Benchmark
  public MemoryExhaustedException run() {
    int index = random.nextInt(children);
    buffers[index].close();
    buffers[index] = allocateIn(index);
    try (MemoryBuffer _ = pool.allocate(LIMIT_BYTES)) {
      throw new IllegalStateException("The request was served.");
    } catch (MemoryExhaustedException refusal) {
      return refusal;
    }
  }

  @TearDown
  public void close() {
    Arrays.stream(buffers).forEach(MemoryBuffer::close);
    pool.close();
  }

  private MemoryBuffer allocateIn(int child) {
    return allocators[child].allocate(random.nextInt(1, MAX_BUFFER_BYTES));
  }
}
