package dev.cistern.vulkan;

import java.util.List;
import java.util.concurrent.locks.Lock;
import java.util.function.Consumer;
import org.lwjgl.vulkan.VkCommandBuffer;
import org.lwjgl.vulkan.VkQueue;

/// One `VkQueue` of a [Driver]. Thread-safe.
///
/// A submission runs after all earlier work on the queue and before all later work, including work
/// that the application submits. Once a submission is done, the host can see what it and the
/// earlier work wrote.
///
/// Each submission returns a serial number, which is higher than every earlier one.
interface DriverQueue {
  /// One transfer command. Commands of one submission may overlap in time, so none may touch bytes
  /// that another writes.
  sealed interface Transfer {}

  /// The offset and the size are multiples of 4.
  record Fill(long buffer, long offset, long byteSize, int word) implements Transfer {}

  record Copy(long source, long sourceOffset, long target, long targetOffset, long byteSize)
      implements Transfer {}

  long submit(List<Transfer> transfers);

  long submit(Consumer<VkCommandBuffer> recorder);

  /// Waits up to `timeoutNanos` for a submission, and returns whether it is done.
  boolean await(long serial, long timeoutNanos);

  VkQueue queue();

  int family();

  Lock lock();
}
