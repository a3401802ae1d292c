package consumer;

import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import dev.cistern.cuda.Cuda;
import dev.cistern.cuda.CudaException;
import dev.cistern.host.Host;
import dev.cistern.plan.BufferLifetime;
import dev.cistern.plan.Lifetimes;
import dev.cistern.plan.PlannedMemory;
import dev.cistern.plan.Planner;
import dev.cistern.pool.MemoryPool;
import dev.cistern.vulkan.Purpose;
import dev.cistern.vulkan.Visibility;
import dev.cistern.vulkan.Vulkan;
import dev.cistern.vulkan.VulkanAllocator;
import dev.cistern.vulkan.VulkanDevice;
import java.lang.foreign.ValueLayout;

/// Touches each library that calls native code, and the planner.
public final class Main {
  private Main() {}

  public static void main(String[] args) {
    Lifetimes one = Lifetimes.builder().add(BufferLifetime.of("a", 0, 1, 100)).build();
    try (MemoryPool pool = MemoryPool.builder(Host.memory()).build();
        PlannedMemory planned = Planner.create().plan(one).allocate(pool);
        VulkanDevice device = Vulkan.open(0);
        VulkanAllocator allocator = VulkanAllocator.builder(device).build();
        MemoryBuffer onDevice = allocator.allocate(100, Purpose.of(Visibility.DEVICE_ONLY));
        MemoryBuffer onHost = planned.buffer("a")) {
      onDevice.fill((byte) 7);
      onDevice.copyTo(onHost);
      try (Lease lease = onHost.lease()) {
        if (lease.segment().get(ValueLayout.JAVA_BYTE, 99) != 7) {
          throw new AssertionError("The copy is wrong.");
        }
      }
    }
    try {
      System.out.println("CUDA " + Cuda.driverVersion());
    } catch (CudaException absent) {
      System.out.println(absent.getMessage());
    }
    System.out.println("All work.");
  }
}
