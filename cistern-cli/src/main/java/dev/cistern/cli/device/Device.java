package dev.cistern.cli.device;

import dev.cistern.cuda.Cuda;
import dev.cistern.cuda.CudaDevice;
import dev.cistern.cuda.CudaException;
import dev.cistern.host.Host;
import dev.cistern.spi.MemoryResource;
import dev.cistern.vulkan.Purpose;
import dev.cistern.vulkan.Visibility;
import dev.cistern.vulkan.Vulkan;
import dev.cistern.vulkan.VulkanDevice;
import dev.cistern.vulkan.VulkanException;
import java.util.List;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/// The device that `--device` names.
public sealed interface Device extends AutoCloseable {
  String name();

  MemoryResource memory();

  Stamper newStamper();

  Multiplier newMultiplier(int tileOrder);

  /// Returns the spill tiers between this device's memory and the disk, fastest first.
  default List<MemoryResource> lowerTiers() {
    return List.of();
  }

  /// Tells whether memory backs the addresses, which is false only for `dry`.
  default boolean hasRealMemory() {
    return true;
  }

  @Override
  default void close() {}

  static Device host() {
    return new OnHost("host", Host.memory());
  }

  static Device dry() {
    return new OnHost("dry", new DryMemory());
  }

  record OnHost(String name, MemoryResource memory) implements Device {
    @Override
    public Stamper newStamper() {
      return Stamper.HOST;
    }

    @Override
    public Multiplier newMultiplier(int tileOrder) {
      return new HostMultiplier(tileOrder);
    }

    @Override
    public boolean hasRealMemory() {
      return memory.isHostAccessible();
    }
  }

  record OnCuda(CudaDevice gpu) implements Device {
    @Override
    public String name() {
      return gpu.toString();
    }

    @Override
    public MemoryResource memory() {
      return gpu.memory();
    }

    @Override
    public Stamper newStamper() {
      return new CudaStamper(gpu);
    }

    @Override
    public Multiplier newMultiplier(int tileOrder) {
      return new CudaMultiplier(gpu);
    }

    @Override
    public List<MemoryResource> lowerTiers() {
      return List.of(gpu.pinnedMemory(), Host.memory());
    }
  }

  record OnVulkan(VulkanDevice device) implements Device {
    @Override
    public String name() {
      return device.toString();
    }

    @Override
    public MemoryResource memory() {
      return device.memory(Purpose.of(Visibility.DEVICE_ONLY));
    }

    @Override
    public Stamper newStamper() {
      return new VulkanStamper(device);
    }

    @Override
    public Multiplier newMultiplier(int tileOrder) {
      return new VulkanMultiplier(device);
    }

    @Override
    public List<MemoryResource> lowerTiers() {
      return List.of(device.memory(Purpose.of(Visibility.HOST_ONLY)), Host.memory());
    }

    @Override
    public void close() {
      device.close();
    }
  }

  final class Converter implements ITypeConverter<Device> {
    @Override
    public Device convert(String name) {
      try {
        if (name.matches("(cuda|vulkan):\\d{1,9}")) {
          int ordinal = Integer.parseInt(name.substring(name.indexOf(':') + 1));
          return name.startsWith("cuda")
              ? new OnCuda(Cuda.device(ordinal))
              : new OnVulkan(Vulkan.open(ordinal));
        }
      } catch (CudaException | VulkanException absent) {
        throw new TypeConversionException(
            String.valueOf(absent.getMessage()).replaceFirst("\\.$", ""));
      }
      return switch (name) {
        case "host" -> host();
        case "dry" -> dry();
        default ->
            throw new TypeConversionException(
                "there is no device '" + name + "'; there are host, dry, cuda:N and vulkan:N");
      };
    }
  }
}
