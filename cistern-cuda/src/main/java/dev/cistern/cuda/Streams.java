package dev.cistern.cuda;

import dev.cistern.spi.Fence;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.HashMap;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Consumer;
import java.util.function.Supplier;

/// The streams that Cistern knows on one device. Thread-safe.
///
/// The driver reuses a destroyed stream's handle for a new stream, so a handle does not identify a
/// stream. A pool that compared handles would give the new stream memory that the old one may still
/// be using. So a stream is identified by its [State].
final class Streams {
  private static final Fence REACHED =
      new Fence() {
        @Override
        public boolean isReached() {
          return true;
        }

        @Override
        public void await() {}
      };

  private final CudaDevice device;
  private final Context context;
  private final EventPool events;
  private final Map<Long, State> byHandle = new HashMap<>();

  /// Internal streams for [#runAndWait]. They never wait for a user's stream.
  private final Queue<CudaStream> idle = new ConcurrentLinkedQueue<>();

  /// The state that all [CudaStream] objects for one stream share. It is reference-counted, and
  /// ends when the last of them closes.
  final class State {
    final long handle;
    private final boolean isOwned;
    private final ReadWriteLock lock = new ReentrantReadWriteLock();
    private int references;
    private boolean acceptsWork = true;
    volatile boolean isFinished;

    private State(long handle, boolean isOwned) {
      this.handle = handle;
      this.isOwned = isOwned;
    }

    Fence fence() {
      return withReadLock(() -> isFinished ? REACHED : events.record(handle));
    }

    /// Makes a call that puts work on the stream. Returns false, without making the call, if the
    /// last reference has been released.
    boolean submit(Call call, long... arguments) {
      return withReadLock(
          () -> {
            if (acceptsWork) {
              context.call(call, arguments);
            }
            return acceptsWork;
          });
    }

    /// Waits until the stream is empty. This uses no event, since creating one could fail.
    void drain() {
      context.await(Call.STREAM_QUERY, Call.STREAM_SYNCHRONIZE, handle);
    }

    void release() {
      synchronized (byHandle) {
        if (--references > 0) {
          return;
        }
        byHandle.remove(handle);
      }
      withWriteLock(() -> acceptsWork = false);
      try {
        drain();
      } finally {
        withWriteLock(() -> isFinished = true);
        if (isOwned) {
          context.call(Call.STREAM_DESTROY, handle);
        }
      }
    }

    private <T> T withReadLock(Supplier<T> work) {
      lock.readLock().lock();
      try {
        return work.get();
      } finally {
        lock.readLock().unlock();
      }
    }

    private void withWriteLock(Runnable change) {
      lock.writeLock().lock();
      try {
        change.run();
      } finally {
        lock.writeLock().unlock();
      }
    }
  }

  Streams(CudaDevice device, Context context) {
    this.device = device;
    this.context = context;
    events = new EventPool(context);
  }

  CudaStream create() {
    return retain(context.get(Call.STREAM_CREATE, Abi.CU_STREAM_NON_BLOCKING), true);
  }

  CudaStream borrow(long handle) {
    if (handle == Abi.CU_STREAM_PER_THREAD) {
      throw new IllegalArgumentException(
          "The per-thread default stream differs from thread to thread: create a stream instead.");
    }
    long resolved = handle == 0 ? Abi.CU_STREAM_LEGACY : handle;
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment owner = arena.allocate(ValueLayout.JAVA_LONG);
      context.call(Call.STREAM_GET_CTX, resolved, owner.address());
      if (owner.get(ValueLayout.JAVA_LONG, 0) != context.handle()) {
        throw new IllegalArgumentException(
            "Stream 0x%x is not in the primary context of %s.".formatted(handle, context));
      }
    }
    return retain(resolved, false);
  }

  /// Gives `work` an internal stream, and waits for everything that it submitted there, even if it
  /// throws.
  void runAndWait(Consumer<CudaStream> work) {
    CudaStream spare = idle.poll();
    CudaStream stream = spare != null ? spare : create();
    try {
      work.accept(stream);
    } finally {
      try {
        stream.state.drain();
      } finally {
        idle.add(stream);
      }
    }
  }

  private CudaStream retain(long handle, boolean isOwned) {
    synchronized (byHandle) {
      State state = byHandle.computeIfAbsent(handle, _ -> new State(handle, isOwned));
      state.references++;
      return new CudaStream(device, state);
    }
  }
}
