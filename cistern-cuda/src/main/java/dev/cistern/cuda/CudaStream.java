package dev.cistern.cuda;

import dev.cistern.spi.DeviceQueue;
import dev.cistern.spi.Fence;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/// A CUDA stream, as the queue of a pool's view, a copy or a lease. Thread-safe.
///
/// Objects for the same stream are equal, and each is closed on its own. Once this one is closed,
/// [#handle()] and whatever would put work on it throw `IllegalStateException`.
public final class CudaStream implements DeviceQueue, AutoCloseable {
  final Streams.State state;
  private final CudaDevice device;
  private final AtomicBoolean closed = new AtomicBoolean();

  CudaStream(CudaDevice device, Streams.State state) {
    this.device = device;
    this.state = state;
  }

  /// Returns the device that this stream's work runs on.
  public CudaDevice device() {
    return device;
  }

  /// Returns the `CUstream`, which is also a `cudaStream_t`, for other libraries to put work on.
  public long handle() {
    requireOpen();
    return state.handle;
  }

  /// This also works after a close, so buffers may outlive the stream that they were used on.
  @Override
  public Fence fence() {
    return state.fence();
  }

  @Override
  public boolean isFinished() {
    return state.isFinished;
  }

  /// If `other` is a CUDA stream, on any device, this stream waits on the GPU and the caller
  /// returns at once.
  @Override
  public void waitFor(DeviceQueue other) {
    requireOpen();
    if (equals(other)) {
      return;
    }
    try (Fence fence = other.fence()) {
      if (fence instanceof EventPool.Event event) {
        submit(Call.STREAM_WAIT_EVENT, state.handle, event.handle, 0);
      } else {
        fence.await();
      }
    }
  }

  /// Closes this object. Closing the last object for a stream waits for the stream's work, and then
  /// destroys the stream if it came from [CudaDevice#newStream()]. The owner of a borrowed stream
  /// may destroy it from then on.
  ///
  /// @throws IllegalStateException if this object is already closed
  @Override
  public void close() {
    if (closed.getAndSet(true)) {
      throw alreadyClosed();
    }
    state.release();
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof CudaStream that && state.equals(that.state);
  }

  @Override
  public int hashCode() {
    return Long.hashCode(state.handle);
  }

  @Override
  public String toString() {
    return "stream 0x%x of %s".formatted(state.handle, device);
  }

  /// Makes a call that has this stream's handle among its arguments.
  void submit(Call call, long... arguments) {
    requireOpen();
    if (!state.submit(call, arguments)) {
      throw alreadyClosed();
    }
  }

  void copy(long source, long target, long byteSize) {
    submit(Call.MEMCPY_ASYNC, target, source, byteSize, state.handle);
  }

  private void requireOpen() {
    if (closed.get()) {
      throw alreadyClosed();
    }
  }

  private IllegalStateException alreadyClosed() {
    return new IllegalStateException("The " + this + " is already closed.");
  }
}
