package dev.cistern.cli.device;

import dev.cistern.cli.output.Results;
import dev.cistern.cli.output.Sizes;
import dev.cistern.cuda.Cuda;
import dev.cistern.cuda.CudaDevice;
import dev.cistern.cuda.CudaException;
import dev.cistern.spi.VirtualMemory;
import dev.cistern.vulkan.Vulkan;
import dev.cistern.vulkan.VulkanDeviceInfo;
import dev.cistern.vulkan.VulkanException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/// `cistern devices`. Listing allocates nothing on a GPU, not even a context.
@Command(
    name = "devices",
    description = "Lists what --device can name here, and says why a backend is unavailable.")
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class DevicesCommand implements Callable<Integer> {
  record Found(String device, String description, long memoryBytes, @Nullable Long pageBytes) {
    static Found of(Device device, String description, long memoryBytes) {
      Long pageBytes = device.memory().virtualMemory().map(VirtualMemory::pageBytes).orElse(null);
      return new Found(device.name(), description, memoryBytes, pageBytes);
    }

    String summary() {
      String paging = pageBytes == null ? "blocks" : "pages of " + Sizes.format(pageBytes);
      return "%s: %s, in %s".formatted(description, Sizes.format(memoryBytes), paging);
    }
  }

  record Missing(String backend, String reason) {}

  @Spec private CommandSpec spec;

  @Option(names = "--json", description = "Print JSON instead of a table.")
  private boolean json;

  @Override
  public Integer call() {
    List<Found> found = new ArrayList<>();
    List<Missing> missing = new ArrayList<>();
    found.add(Found.of(Device.host(), "available memory", MachineMemory.availableBytes()));
    Device dry = Device.dry();
    found.add(Found.of(dry, "addresses with no memory", dry.memory().capacityBytes()));
    try {
      for (CudaDevice gpu : Cuda.devices()) {
        String description = gpu.name() + ", CUDA " + Cuda.driverVersion();
        found.add(Found.of(new Device.OnCuda(gpu), description, gpu.totalBytes()));
      }
    } catch (CudaException absent) {
      missing.add(new Missing("cuda", String.valueOf(absent.getMessage())));
    }
    try {
      for (VulkanDeviceInfo gpu : Vulkan.devices()) {
        String description = gpu.name() + ", Vulkan " + gpu.apiVersion();
        found.add(new Found(gpu.toString(), description, gpu.deviceLocalBytes(), null));
      }
    } catch (VulkanException absent) {
      missing.add(new Missing("vulkan", String.valueOf(absent.getMessage())));
    }
    Results results = new Results().value("devices", found).value("unavailable", missing);
    found.forEach(one -> results.line(one.device(), one.summary()));
    missing.forEach(one -> results.line(one.backend(), "unavailable: " + one.reason()));
    results.print(spec.commandLine().getOut(), json);
    return 0;
  }
}
