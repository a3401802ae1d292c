package dev.cistern.vulkan;

import java.util.List;
import java.util.concurrent.locks.Lock;
import java.util.function.Consumer;
import org.lwjgl.vulkan.VkCommandBuffer;
import org.lwjgl.vulkan.VkQueue;

/// One `VkQueue` of a [Driver]. Thread-safe.
///
/// Each submission follows all earlier work on the queue and precedes all later work, whoever
/// submits that, and what it and earlier work wrote can be seen by the host once it is done. Its
/// serial is higher than every earlier one.
interface Lane {
  /// A step that does not touch what another of its submission writes.
  sealed interface Transfer {}

  /// The offset and the size are multiples of 4.
  record Fill(long buffer, long offset, long byteSize, int word) implements Transfer {}

  record Copy(long source, long sourceOffset, long target, long targetOffset, long byteSize)
      implements Transfer {}

  long submit(List<Transfer> transfers);

  long submit(Consumer<VkCommandBuffer> recorder);

  /// Tells whether a submission is done within the time.
  boolean finishes(long serial, long nanos);

  VkQueue queue();

  int family();

  Lock lock();
}
