package dev.cistern.cli.device;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.cistern.vulkan.VulkanDevice;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Objects;

/// Loads and compiles the shaders among this package's resources.
final class Shaders {
  /// The shaders' `local_size_x`: the most that every device allows.
  private static final int GROUP_SIZE = 128;

  private Shaders() {}

  static Shader load(VulkanDevice device, String name, int bufferCount) {
    try (InputStream source = Shaders.class.getResourceAsStream(name)) {
      String text = new String(Objects.requireNonNull(source).readAllBytes(), UTF_8);
      return Glsl.compile(device.queue(), name, text, bufferCount);
    } catch (IOException fault) {
      throw new UncheckedIOException(fault);
    }
  }

  static int groupsFor(long invocations) {
    return Math.toIntExact(Math.ceilDiv(invocations, GROUP_SIZE));
  }
}
